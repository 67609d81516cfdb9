// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

/// @title A numbered, hash-chained log of changes to each verifier's gallery.
/// @notice Keepers build each verifier's gallery from these events. The running hash lets them see, in one
/// call, that they have missed none and that a reorg has replaced none.
abstract contract Galleries {
    /// @dev Adds an enrollment to a verifier's gallery, replacing any earlier terms. A zero `expiry` removes it
    /// instead, and a zero `verifier` as well removes it from every gallery.
    struct Change {
        bytes32 enrollment;
        address verifier;
        uint16 committee;
        bytes32 manifest;
        bytes32 model;
        uint16 threshold;
        uint40 expiry;
        uint32 nonce;
    }

    /// @notice The most searches of one gallery that keepers answer in an hour.
    uint16 public constant HOURLY_SEARCHES = 3600;

    uint64 private _revision;
    bytes32 private _history;
    mapping(bytes32 enrollment => bool) private _joined;

    event GalleryChanged(uint64 indexed revision, Change change);

    /// @notice Whether an enrollment has ever been in any gallery.
    function hasJoined(bytes32 enrollment) public view returns (bool) {
        return _joined[enrollment];
    }

    function _join(Change memory change) internal {
        _joined[change.enrollment] = true;
        _record(change);
    }

    function _leave(bytes32 enrollment, address verifier) internal {
        _record(Change(enrollment, verifier, 0, 0, 0, 0, 0, 0));
    }

    function _galleries() internal view returns (uint64 revision, bytes32 history) {
        return (_revision, _history);
    }

    function _record(Change memory change) private {
        _history = keccak256(abi.encode(_history, change));
        emit GalleryChanged(++_revision, change);
    }
}
