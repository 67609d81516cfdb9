// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

/// @title The Merkle tree heads of each keeper's receipt log.
/// @notice Heads are kept in storage, so an audit needs only calls, from any node and however much later.
/// An address writes only its own list, so no registry is consulted.
contract Anchors {
    struct Head {
        /// Rises when a keeper declares that it was restored, and so cannot extend its earlier heads.
        uint32 epoch;
        uint64 size;
        uint40 time;
        /// The RFC 9162 root of the first `size` leaves.
        bytes32 root;
    }

    // `anchor` writes this through a storage reference, which slither does not follow.
    // slither-disable-next-line uninitialized-state
    mapping(address keeper => Head[]) private _heads;

    event Anchored(address indexed keeper, uint32 epoch, uint64 size, bytes32 root);

    error DoesNotAdvance(uint32 lastEpoch, uint64 lastSize);

    function anchor(uint32 epoch, uint64 size, bytes32 root) external {
        Head[] storage heads = _heads[msg.sender];
        if (heads.length != 0) {
            Head storage last = heads[heads.length - 1];
            if (epoch < last.epoch || (epoch == last.epoch && size <= last.size)) {
                revert DoesNotAdvance(last.epoch, last.size);
            }
        }
        heads.push(Head({epoch: epoch, size: size, time: uint40(block.timestamp), root: root}));
        emit Anchored(msg.sender, epoch, size, root);
    }

    function headCount(address keeper) external view returns (uint256) {
        return _heads[keeper].length;
    }

    /// @notice Up to `limit` of the keeper's heads, oldest first, from position `start`.
    function headsOf(address keeper, uint256 start, uint256 limit) external view returns (Head[] memory page) {
        Head[] storage heads = _heads[keeper];
        page = new Head[](Math.min(limit, Math.saturatingSub(heads.length, start)));
        for (uint256 i = 0; i < page.length; ++i) {
            page[i] = heads[start + i];
        }
    }
}
