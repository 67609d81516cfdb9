// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {Galleries} from "./Galleries.sol";
import {Models} from "./Models.sol";
import {Nodes} from "./Nodes.sol";
import {Signed} from "./Signed.sol";

/// @title Anchors each enrollment's manifest, and lets its holder or guardian erase it.
/// @notice An enrollment never changes: it is live, then expired or erased. There is no administrator.
abstract contract Enrollments is Signed, Galleries {
    /// @dev Two storage slots.
    struct Enrollment {
        address holder;
        uint40 expiry;
        uint16 committee;
        uint32 model;
        bool erased;
        /// The SHA-256 inside the manifest's CID (version 1, raw).
        bytes32 manifest;
    }

    struct Enroll {
        address holder;
        bytes32 nonce;
        bytes32 model;
        uint16 committee;
        bytes32 manifest;
        uint40 expiry;
        uint40 deadline;
    }

    struct Guardianship {
        address guardian;
        uint32 nonce;
        address outgoing;
        uint40 outgoingUntil;
    }

    uint256 public constant MAX_LIFETIME = 5 * 366 days;
    /// @notice How long a replaced guardian can still act, so that a stolen key cannot dismiss one at once.
    uint40 public constant GUARDIAN_NOTICE = 7 days;

    bytes32 private constant ENROLL_TYPEHASH = keccak256(
        "Enroll(address holder,bytes32 nonce,bytes32 model,uint16 committee,bytes32 manifest,uint40 expiry,"
        "uint40 deadline)"
    );
    bytes32 private constant APPOINT_TYPEHASH = keccak256(
        "Appoint(bytes32 enrollment,address guardian,uint32 nonce,uint40 deadline)"
    );
    /// @dev An enrollment is erased once and its id is never reused, so the id is this message's nonce.
    bytes32 private constant ERASE_TYPEHASH = keccak256("Erase(bytes32 enrollment,uint40 deadline)");

    // Immutables are named like constants, as solhint asks.
    // slither-disable-start naming-convention
    Nodes public immutable NODES;
    Models public immutable MODELS;
    // slither-disable-end naming-convention

    mapping(bytes32 id => Enrollment) private _enrollments;
    mapping(bytes32 id => Guardianship) private _guardianships;

    event Enrolled(bytes32 indexed enrollment, address indexed holder, uint16 indexed committee);
    event GuardianAppointed(bytes32 indexed enrollment, address indexed guardian);
    event Erased(bytes32 indexed enrollment);

    error AlreadyEnrolled(bytes32 enrollment);
    error CommitteeNotOpen(uint16 committee);
    error InvalidExpiry(uint40 expiry);
    error UnknownEnrollment(bytes32 enrollment);
    error EnrollmentErased(bytes32 enrollment);
    error NotHolderOrGuardian(address signer);
    error GuardianNoticeRunning(uint40 until);

    constructor(Nodes nodes, Models models) {
        NODES = nodes;
        MODELS = models;
    }

    /// @notice Anchor a manifest. The id comes from the holder's address, so nobody else can take it.
    function enroll(Enroll calldata message, bytes calldata signature) external {
        bytes32 structHash = keccak256(abi.encode(ENROLL_TYPEHASH, message));
        _requireSigned(message.holder, structHash, message.deadline, signature);
        bytes32 id = keccak256(abi.encode(message.holder, message.nonce));
        if (_enrollments[id].holder != address(0)) revert AlreadyEnrolled(id);
        if (message.expiry <= block.timestamp || message.expiry > block.timestamp + MAX_LIFETIME) {
            revert InvalidExpiry(message.expiry);
        }
        if (!NODES.isOpen(message.committee)) revert CommitteeNotOpen(message.committee);
        _enrollments[id] = Enrollment({
            holder: message.holder,
            expiry: message.expiry,
            committee: message.committee,
            model: MODELS.numberOf(message.model),
            erased: false,
            manifest: message.manifest
        });
        emit Enrolled(id, message.holder, message.committee);
    }

    /// @notice Name an address that may revoke and erase, and nothing more. The zero address names nobody.
    function appoint(
        bytes32 enrollment,
        address guardian,
        uint32 nonce,
        uint40 deadline,
        bytes calldata signature
    ) external {
        bytes32 structHash = keccak256(abi.encode(APPOINT_TYPEHASH, enrollment, guardian, nonce, deadline));
        _requireSigned(_unerased(enrollment).holder, structHash, deadline, signature);
        Guardianship storage guardianship = _guardianships[enrollment];
        if (nonce != guardianship.nonce) revert InvalidNonce(guardianship.nonce);
        if (guardianship.guardian != address(0)) {
            // A second replacement would push the outgoing guardian out before their notice ends.
            if (block.timestamp < guardianship.outgoingUntil) revert GuardianNoticeRunning(guardianship.outgoingUntil);
            guardianship.outgoing = guardianship.guardian;
            guardianship.outgoingUntil = uint40(block.timestamp) + GUARDIAN_NOTICE;
        }
        guardianship.guardian = guardian;
        ++guardianship.nonce;
        emit GuardianAppointed(enrollment, guardian);
    }

    /// @notice End an enrollment for good. The holder's address stays, so that they can still audit it.
    function erase(bytes32 enrollment, uint40 deadline, address signer, bytes calldata signature) external {
        _requireMayWithdraw(enrollment, signer);
        _requireSigned(signer, keccak256(abi.encode(ERASE_TYPEHASH, enrollment, deadline)), deadline, signature);
        _enrollments[enrollment].erased = true;
        if (hasJoined(enrollment)) _leave(enrollment, address(0));
        emit Erased(enrollment);
    }

    function guardianshipOf(bytes32 enrollment) external view returns (Guardianship memory) {
        return _guardianships[enrollment];
    }

    /// @notice An unknown id gives a record whose holder is the zero address.
    function enrollmentAt(bytes32 enrollment) public view returns (Enrollment memory) {
        return _enrollments[enrollment];
    }

    /// @notice Whether `signer` may revoke this enrollment's consents and erase it.
    function mayWithdraw(bytes32 enrollment, address signer) public view returns (bool) {
        Guardianship storage guardianship = _guardianships[enrollment];
        return
            signer != address(0) &&
            (signer == _enrollments[enrollment].holder ||
                signer == guardianship.guardian ||
                (signer == guardianship.outgoing && block.timestamp < guardianship.outgoingUntil));
    }

    function _requireMayWithdraw(bytes32 enrollment, address signer) internal view {
        _unerased(enrollment);
        if (!mayWithdraw(enrollment, signer)) revert NotHolderOrGuardian(signer);
    }

    function _unerased(bytes32 id) internal view returns (Enrollment storage enrollment) {
        enrollment = _enrollments[id];
        if (enrollment.holder == address(0)) revert UnknownEnrollment(id);
        if (enrollment.erased) revert EnrollmentErased(id);
    }
}
