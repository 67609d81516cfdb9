// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {Address} from "@openzeppelin/contracts/utils/Address.sol";

import {Attested} from "../Attested.sol";
import {Identities} from "../Identities.sol";

/// @title An example vault: the owner's key can withdraw up to a daily limit, and more with a voice check.
contract Vault is Attested {
    /// @notice Voices change and enrollments end, so the owner can do without one after this much warning.
    uint256 public constant NOTICE = 30 days;

    // Immutables are named like constants, as solhint asks.
    // slither-disable-start naming-convention
    /// @notice Fixed. If the key could transfer ownership, a thief could give a notice that nobody can cancel.
    address public immutable OWNER;
    bytes32 public immutable ENROLLMENT;
    address public immutable VERIFIER;
    /// @notice In wei for each UTC day. A limit on each withdrawal would only make a thief send more of them.
    uint256 public immutable DAILY_LIMIT;
    // slither-disable-end naming-convention

    mapping(uint256 day => uint256) private _spent;
    uint256 private _unlocksAt = type(uint256).max;

    event Withdrawn(address indexed recipient, uint256 amount);
    event NoticeGiven(uint256 unlocksAt);

    error NotOwner(address caller);
    error OverDailyLimitWithoutVoice(uint256 left);
    error NoRecipient();

    modifier onlyOwner() {
        if (msg.sender != OWNER) revert NotOwner(msg.sender);
        _;
    }

    constructor(
        Identities identities,
        bytes32 enrollment,
        address verifier,
        uint256 dailyLimit
    ) payable Attested(identities) {
        OWNER = msg.sender;
        ENROLLMENT = enrollment;
        // With no verifier, no attestation is ever valid, and the notice still frees the ether.
        // slither-disable-next-line missing-zero-check
        VERIFIER = verifier;
        DAILY_LIMIT = dailyLimit;
    }

    receive() external payable {}

    function withdraw(address payable recipient, uint256 amount) external onlyOwner {
        if (block.timestamp < _unlocksAt) {
            uint256 day = block.timestamp / 1 days;
            uint256 left = DAILY_LIMIT - _spent[day];
            if (amount > left) revert OverDailyLimitWithoutVoice(left);
            _spent[day] += amount;
        }
        _pay(recipient, amount);
    }

    /// @notice Any amount. It also cancels a notice, which a thief with the owner's key may have given.
    function withdrawByVoice(
        address payable recipient,
        uint256 amount,
        Attestation calldata attestation
    ) external onlyOwner {
        _useAttestation(attestation, ENROLLMENT, VERIFIER, actionFor(recipient, amount));
        _unlocksAt = type(uint256).max;
        _pay(recipient, amount);
    }

    /// @notice Lift the daily limit once `NOTICE` has passed.
    function giveNotice() external onlyOwner {
        _unlocksAt = block.timestamp + NOTICE;
        emit NoticeGiven(_unlocksAt);
    }

    /// @notice The action that an attestation of this withdrawal must approve.
    function actionFor(address recipient, uint256 amount) public pure returns (bytes32) {
        return keccak256(abi.encode("withdraw", recipient, amount));
    }

    function _pay(address payable recipient, uint256 amount) private {
        if (recipient == address(0)) revert NoRecipient();
        emit Withdrawn(recipient, amount);
        Address.sendValue(recipient, amount);
    }
}
