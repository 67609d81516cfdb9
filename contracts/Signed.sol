// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";

/// @title Authorisation by EIP-712 signature, so that anyone can relay and holders need no ether.
abstract contract Signed is EIP712("Voxseal", "1") {
    error DeadlinePassed(uint40 deadline);
    error InvalidSignature(address signer);
    error InvalidNonce(uint32 expected);

    /// @notice Lets keepers check an ERC-1271 wallet's signature by the same rule as this contract.
    /// @dev The key is tried first. An account that delegates to code (EIP-7702) is still controlled by its key,
    /// and must be able to revoke and erase whatever that code answers.
    function isSignedBy(address signer, bytes32 digest, bytes calldata signature) public view returns (bool) {
        // The third value only details a failure.
        // slither-disable-next-line unused-return
        (address recovered, ECDSA.RecoverError failure, ) = ECDSA.tryRecoverCalldata(digest, signature);
        if (failure == ECDSA.RecoverError.NoError && recovered == signer) return true;
        return SignatureChecker.isValidSignatureNowCalldata(signer, digest, signature);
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
