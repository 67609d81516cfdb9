// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";

/// @title Commitments to watermark keys, each with a seed that its owner could not know.
/// @notice Every commitment takes the next number, whoever sends it and whether or not its seed is ever
/// recorded. Watermark detection corrects its p-value for that number, so neither fresh addresses nor
/// abandoned commitments let an owner retry unnoticed.
contract Commitments {
    struct Commitment {
        address owner;
        uint40 time;
        uint56 seedBlock;
        bytes32 digest;
        /// The hash of `seedBlock`. Zero until it is recorded.
        bytes32 seed;
    }

    /// @dev That multiple-testing correction relies on there never being more than 2^32 numbers.
    uint32 public count;

    mapping(uint32 number => Commitment) private _commitments;
    mapping(address owner => mapping(bytes32 digest => uint32 number)) private _latest;

    event Committed(uint32 indexed number, address indexed owner, bytes32 digest);
    event SeedRecorded(uint32 indexed number, bytes32 seed);

    error UnknownCommitment(uint32 number);
    error SeedUnavailable(uint56 seedBlock);

    function commit(bytes32 digest) external {
        uint32 number = ++count;
        _commitments[number] = Commitment({
            owner: msg.sender,
            time: SafeCast.toUint40(block.timestamp),
            seedBlock: SafeCast.toUint56(block.number + 1),
            digest: digest,
            seed: 0
        });
        _latest[msg.sender][digest] = number;
        emit Committed(number, msg.sender, digest);
    }

    /// @notice Keep the seed, which the EVM forgets after 256 blocks. Whoever calls, and when, it is the same.
    function recordSeed(uint32 number) external {
        uint56 seedBlock = commitmentAt(number).seedBlock;
        bytes32 seed = blockhash(seedBlock);
        // Zero is the EVM's answer for a block that is unfinished or forgotten.
        // slither-disable-next-line incorrect-equality
        if (seed == 0) revert SeedUnavailable(seedBlock);
        _commitments[number].seed = seed;
        emit SeedRecorded(number, seed);
    }

    /// @notice The owner's latest commitment to this digest, or zero.
    function numberOf(address owner, bytes32 digest) external view returns (uint32) {
        return _latest[owner][digest];
    }

    function commitmentAt(uint32 number) public view returns (Commitment memory) {
        if (number == 0 || number > count) revert UnknownCommitment(number);
        return _commitments[number];
    }
}
