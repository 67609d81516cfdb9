// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {Consents} from "./Consents.sol";
import {Enrollments} from "./Enrollments.sol";
import {Licences} from "./Licences.sol";
import {Models} from "./Models.sol";
import {Nodes} from "./Nodes.sol";

/// @title Enrollments and their consents, and what keepers ask of them before a check or a search.
contract Identities is Consents {
    /// @dev The zero value refuses.
    enum Status {
        NotEnrolled,
        Erased,
        EnrollmentExpired,
        NoConsent,
        Revoked,
        ConsentExpired,
        VerifierSuspended,
        Allowed,
        Unlicensed
    }

    /// @dev Everything that a check needs, so that it takes one call and sees one block.
    struct Access {
        Status status;
        /// The block's time, by which the caller notices a node that has fallen behind.
        uint40 time;
        address holder;
        uint16 committee;
        bytes32 manifest;
        bytes32 model;
        uint16 threshold;
        uint8 waivers;
        uint16 hourlyLimit;
        uint32 nonce;
    }

    /// @dev The same for a search. Each member's own terms are in the galleries' events.
    struct SearchAccess {
        Status status;
        uint40 time;
        uint64 revision;
        bytes32 history;
        uint16 hourlyLimit;
    }

    // slither-disable-next-line naming-convention
    Licences public immutable LICENCES;

    constructor(Nodes nodes, Models models, Licences licences) Enrollments(nodes, models) {
        LICENCES = licences;
    }

    /// @notice May `verifier` check `id` now, for the purposes in `scope`, and on what terms?
    function accessTo(bytes32 id, address verifier, uint8 scope) external view returns (Access memory access) {
        access.time = uint40(block.timestamp);
        Enrollment memory enrollment = enrollmentAt(id);
        if (enrollment.holder == address(0)) return access;

        Consent memory consent = consentOf(id, verifier);
        (bool active, bool accepted) = NODES.verifierAccepts(verifier, consent.waivers);
        access.status = _status(enrollment, consent, scope, active);
        access.holder = enrollment.holder;
        access.committee = enrollment.committee;
        access.manifest = enrollment.manifest;
        bytes32 product;
        (access.model, access.threshold, product) = MODELS.thresholdOf(enrollment.model, consent.strictness);
        // The status is an enum, which slither takes for a time.
        // slither-disable-next-line incorrect-equality
        if (access.status == Status.Allowed && product != 0 && !LICENCES.covers(product, verifier)) {
            access.status = Status.Unlicensed;
        }
        // When a service stops allowing a waiver, its existing consents need every factor again.
        access.waivers = accepted ? consent.waivers : 0;
        access.hourlyLimit = consent.hourlyLimit;
        access.nonce = consent.nonce;
    }

    /// @notice May `verifier` search with `model` now, and which changes make up the galleries?
    function searchAccess(address verifier, bytes32 model) external view returns (SearchAccess memory access) {
        // slither-disable-start unused-return
        (bool active, ) = NODES.verifierAccepts(verifier, 0);
        (, , bytes32 product) = MODELS.thresholdOf(MODELS.numberOf(model), 0);
        // slither-disable-end unused-return
        if (!active) access.status = Status.VerifierSuspended;
        else if (product != 0 && !LICENCES.covers(product, verifier)) access.status = Status.Unlicensed;
        else access.status = Status.Allowed;
        access.time = uint40(block.timestamp);
        (access.revision, access.history) = _galleries();
        access.hourlyLimit = HOURLY_SEARCHES;
    }

    function _status(
        Enrollment memory enrollment,
        Consent memory consent,
        uint8 scope,
        bool verifierActive
    ) private view returns (Status) {
        if (enrollment.erased) return Status.Erased;
        if (block.timestamp >= enrollment.expiry) return Status.EnrollmentExpired;
        if (scope == 0 || consent.scope & scope != scope) return Status.NoConsent;
        if (consent.revoked) return Status.Revoked;
        if (block.timestamp >= consent.expiry) return Status.ConsentExpired;
        return verifierActive ? Status.Allowed : Status.VerifierSuspended;
    }
}
