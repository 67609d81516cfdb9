// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";

/// @title Authority by EIP-712 signature, so that anyone can relay and holders need no ether.
abstract contract Signed is EIP712("Voxseal", "1") {
    error DeadlinePassed(uint40 deadline);
    error InvalidSignature(address signer);
    error InvalidNonce(uint32 expected);

    /// @notice Lets keepers check an ERC-1271 wallet's signature by the same rule as this contract.
    function isSignedBy(address signer, bytes32 digest, bytes calldata signature) public view returns (bool) {
        return SignatureChecker.isValidSignatureNow(signer, digest, signature);
    }

    function _requireSigned(
        address signer,
        bytes32 structHash,
        uint40 deadline,
        bytes calldata signature
    ) internal view {
        if (block.timestamp > deadline) revert DeadlinePassed(deadline);
        if (!isSignedBy(signer, _hashTypedDataV4(structHash), signature)) revert InvalidSignature(signer);
    }
}
