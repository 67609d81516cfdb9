// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {Enrollments} from "./Enrollments.sol";

/// @title Which verifier may check which enrollment, on what terms. Only the holder's signature grants.
abstract contract Consents is Enrollments {
    /// @dev One storage slot. The terms outlast revocation and expiry: any later grant is compared with them.
    struct Consent {
        uint8 scope;
        uint8 waivers;
        uint8 strictness;
        uint16 hourlyLimit;
        uint40 expiry;
        /// What the next grant or revocation must carry. Zero until the first of them.
        uint32 nonce;
        bool revoked;
    }

    struct Grant {
        bytes32 enrollment;
        address verifier;
        /// Bit 0 allows verifying, bit 1 identifying.
        uint8 scope;
        /// Bit 0 waives the key, bit 1 the phrase.
        uint8 waivers;
        /// Which of the model's thresholds applies.
        uint8 strictness;
        uint16 hourlyLimit;
        uint40 expiry;
        uint32 nonce;
        uint40 deadline;
    }

    struct Revoke {
        bytes32 enrollment;
        address verifier;
        uint32 nonce;
        uint40 deadline;
    }

    uint16 public constant MAX_HOURLY_LIMIT = 300;
    uint8 private constant IDENTIFY = 2;
    uint8 private constant BOTH_BITS = 3;

    bytes32 private constant GRANT_TYPEHASH = keccak256(
        "Grant(bytes32 enrollment,address verifier,uint8 scope,uint8 waivers,uint8 strictness,"
        "uint16 hourlyLimit,uint40 expiry,uint32 nonce,uint40 deadline)"
    );
    bytes32 private constant REVOKE_TYPEHASH = keccak256(
        "Revoke(bytes32 enrollment,address verifier,uint32 nonce,uint40 deadline)"
    );

    mapping(bytes32 enrollment => mapping(address verifier => Consent)) private _consents;

    event ConsentGranted(bytes32 indexed enrollment, address indexed verifier, uint16 threshold, bytes32 model);
    event ConsentRevoked(bytes32 indexed enrollment, address indexed verifier);

    error InvalidTerms();
    error VerifierNotActive(address verifier);
    error WaiversNotAllowed(uint8 waivers);
    error WeakeningNeedsApproval();
    error NothingToRevoke();

    /// @param approval The verifier's signature on the same message. It is needed only to weaken earlier
    /// terms, and is why a stolen key cannot downgrade the check.
    function grant(Grant calldata terms, bytes calldata signature, bytes calldata approval) external {
        Enrollment storage enrollment = _unerased(terms.enrollment);
        bytes32 structHash = keccak256(abi.encode(GRANT_TYPEHASH, terms));
        _requireSigned(enrollment.holder, structHash, terms.deadline, signature);
        Consent memory earlier = _consents[terms.enrollment][terms.verifier];
        if (terms.nonce != earlier.nonce) revert InvalidNonce(earlier.nonce);
        _requireValid(terms, enrollment.expiry);
        if (_weakens(terms, earlier) && !isSignedBy(terms.verifier, _hashTypedDataV4(structHash), approval)) {
            revert WeakeningNeedsApproval();
        }
        // A holder may consent before the verifier has its licence.
        // slither-disable-next-line unused-return
        (bytes32 model, uint16 threshold, ) = MODELS.thresholdOf(enrollment.model, terms.strictness);
        _consents[terms.enrollment][terms.verifier] = Consent({
            scope: terms.scope,
            waivers: terms.waivers,
            strictness: terms.strictness,
            hourlyLimit: terms.hourlyLimit,
            expiry: terms.expiry,
            nonce: terms.nonce + 1,
            revoked: false
        });
        if (terms.scope & IDENTIFY != 0) {
            _join(
                Change({
                    enrollment: terms.enrollment,
                    verifier: terms.verifier,
                    committee: enrollment.committee,
                    manifest: enrollment.manifest,
                    model: model,
                    threshold: threshold,
                    expiry: terms.expiry,
                    nonce: terms.nonce + 1
                })
            );
        } else if (earlier.scope & IDENTIFY != 0) {
            _leave(terms.enrollment, terms.verifier);
        }
        emit ConsentGranted(terms.enrollment, terms.verifier, threshold, model);
    }

    function revoke(Revoke calldata message, address signer, bytes calldata signature) external {
        _requireMayWithdraw(message.enrollment, signer);
        _requireSigned(signer, keccak256(abi.encode(REVOKE_TYPEHASH, message)), message.deadline, signature);
        Consent storage consent = _consents[message.enrollment][message.verifier];
        if (consent.nonce == 0 || consent.revoked) revert NothingToRevoke();
        if (message.nonce != consent.nonce) revert InvalidNonce(consent.nonce);
        consent.revoked = true;
        ++consent.nonce;
        if (consent.scope & IDENTIFY != 0) _leave(message.enrollment, message.verifier);
        emit ConsentRevoked(message.enrollment, message.verifier);
    }

    function consentOf(bytes32 enrollment, address verifier) public view returns (Consent memory) {
        return _consents[enrollment][verifier];
    }

    function _requireValid(Grant calldata terms, uint40 enrollmentExpiry) private view {
        if (terms.scope == 0 || terms.scope > BOTH_BITS || terms.waivers > BOTH_BITS) revert InvalidTerms();
        if (terms.hourlyLimit == 0 || terms.hourlyLimit > MAX_HOURLY_LIMIT) revert InvalidTerms();
        if (terms.expiry <= block.timestamp || terms.expiry > enrollmentExpiry) revert InvalidExpiry(terms.expiry);
        (bool active, bool accepted) = NODES.verifierAccepts(terms.verifier, terms.waivers);
        if (!active) revert VerifierNotActive(terms.verifier);
        if (!accepted) revert WaiversNotAllowed(terms.waivers);
    }

    function _weakens(Grant calldata terms, Consent memory earlier) private pure returns (bool) {
        return
            earlier.nonce != 0 &&
            (terms.waivers & ~earlier.waivers != 0 ||
                terms.strictness < earlier.strictness ||
                terms.hourlyLimit > earlier.hourlyLimit);
    }
}
