// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {IERC1271} from "@openzeppelin/contracts/interfaces/IERC1271.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";

/// @title An ERC-1271 wallet for the tests: it accepts whatever its current owner signs.
contract ContractWallet is IERC1271, Ownable {
    constructor(address signer) Ownable(signer) {}

    /// @dev Reverts on a malformed signature, as many real wallets do.
    function isValidSignature(bytes32 digest, bytes calldata signature) external view returns (bytes4) {
        return ECDSA.recover(digest, signature) == owner() ? IERC1271.isValidSignature.selector : bytes4(0);
    }
}
