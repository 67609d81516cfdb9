// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {Ownable, Ownable2Step} from "@openzeppelin/contracts/access/Ownable2Step.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";

/// @title The registry of keepers, their committees, and verifiers.
/// @notice The administrator decides who joins, and can stop a node being used. A keeper's keys and a
/// committee's members never change, so nothing here can redirect an enrollment that already exists.
contract Nodes is Ownable2Step {
    struct Keeper {
        bytes32 keysHash;
        bool retired;
    }

    struct Committee {
        uint8 degree;
        bool closed;
        address[] keepers;
    }

    struct Verifier {
        bool admitted;
        bool suspended;
        /// Bit `w` is set when the service accepts consents whose waivers are exactly `w`.
        uint8 allowances;
    }

    /// @notice Bounds the loops here, and the decoding that each keeper does.
    uint256 public constant MAX_COMMITTEE = 13;

    mapping(address account => Keeper) private _keepers;
    mapping(address account => uint16[]) private _committeesOf;
    mapping(address account => Verifier) private _verifiers;
    Committee[] private _committees;

    event KeeperAdmitted(address indexed keeper, bytes keys);
    event KeeperRetired(address indexed keeper);
    event CommitteeFormed(uint16 indexed committee, uint8 degree, address[] keepers);
    event VerifierAdmitted(address indexed verifier);
    event VerifierSuspended(address indexed verifier, bool suspended);
    event AllowancesSet(address indexed verifier, uint8 allowances);

    error AlreadyAdmitted(address node);
    error NotAnActiveKeeper(address keeper);
    error NotAVerifier(address verifier);
    error RepeatedKeeper(address keeper);
    error UnsafeCommittee(uint8 degree, uint256 size);
    error UnknownCommittee(uint16 committee);

    constructor(address administrator) Ownable(administrator) {}

    /// @notice Admit a keeper for good with its public encryption keys. New keys need a new address.
    function admitKeeper(address keeper, bytes calldata keys) external onlyOwner {
        _requireNew(keeper);
        _keepers[keeper].keysHash = keccak256(keys);
        emit KeeperAdmitted(keeper, keys);
    }

    /// @notice Close the keeper's committees to new enrollments. Existing ones are served until renewed.
    function retireKeeper(address keeper) external onlyOwner {
        _requireActive(keeper);
        _keepers[keeper].retired = true;
        uint16[] memory committees = _committeesOf[keeper];
        for (uint256 i = 0; i < committees.length; ++i) {
            _committees[committees[i]].closed = true;
        }
        emit KeeperRetired(keeper);
    }

    /// @notice Fix an ordered set of keepers. Tolerating `degree` Byzantine ones takes at least `4 * degree + 1`.
    function formCommittee(uint8 degree, address[] calldata keepers) external onlyOwner {
        if (degree == 0 || keepers.length <= 4 * uint256(degree) || keepers.length > MAX_COMMITTEE) {
            revert UnsafeCommittee(degree, keepers.length);
        }
        uint16 id = SafeCast.toUint16(_committees.length);
        for (uint256 i = 0; i < keepers.length; ++i) {
            _requireActive(keepers[i]);
            for (uint256 j = 0; j < i; ++j) {
                if (keepers[j] == keepers[i]) revert RepeatedKeeper(keepers[i]);
            }
            _committeesOf[keepers[i]].push(id);
        }
        _committees.push(Committee({degree: degree, closed: false, keepers: keepers}));
        emit CommitteeFormed(id, degree, keepers);
    }

    /// @notice Admit a verifier, with the waivers that its service asked to allow.
    function admitVerifier(address verifier, uint8 allowances) external onlyOwner {
        _requireNew(verifier);
        _verifiers[verifier] = Verifier({admitted: true, suspended: false, allowances: allowances});
        emit VerifierAdmitted(verifier);
        emit AllowancesSet(verifier, allowances);
    }

    /// @notice Stop or resume all checks by a verifier.
    function suspendVerifier(address verifier, bool suspended) external onlyOwner {
        if (!_verifiers[verifier].admitted) revert NotAVerifier(verifier);
        _verifiers[verifier].suspended = suspended;
        emit VerifierSuspended(verifier, suspended);
    }

    /// @notice Change which waivers the calling verifier's service accepts.
    function setAllowances(uint8 allowances) external {
        if (!_verifiers[msg.sender].admitted) revert NotAVerifier(msg.sender);
        _verifiers[msg.sender].allowances = allowances;
        emit AllowancesSet(msg.sender, allowances);
    }

    function keeperAt(address keeper) external view returns (Keeper memory) {
        return _keepers[keeper];
    }

    function committeeAt(uint16 committee) external view returns (Committee memory) {
        if (committee >= _committees.length) revert UnknownCommittee(committee);
        return _committees[committee];
    }

    function committeeCount() external view returns (uint256) {
        return _committees.length;
    }

    /// @notice Whether a committee exists and takes new enrollments.
    function isOpen(uint16 committee) external view returns (bool) {
        return committee < _committees.length && !_committees[committee].closed;
    }

    /// @notice Whether a verifier may run checks now, and whether it accepts this set of waivers.
    function verifierAccepts(
        address verifier,
        uint8 waivers
    ) external view returns (bool active, bool accepted) {
        Verifier memory node = _verifiers[verifier];
        return (node.admitted && !node.suspended, waivers == 0 || (node.allowances >> waivers) & 1 == 1);
    }

    /// @dev One address never holds both roles: together they could recover templates.
    function _requireNew(address node) private view {
        if (_keepers[node].keysHash != 0 || _verifiers[node].admitted) revert AlreadyAdmitted(node);
    }

    function _requireActive(address keeper) private view {
        if (_keepers[keeper].keysHash == 0 || _keepers[keeper].retired) revert NotAnActiveKeeper(keeper);
    }
}
