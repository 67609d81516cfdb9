// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {Address} from "@openzeppelin/contracts/utils/Address.sol";

/// @title Pull payments: ether is credited to an account, which withdraws it later.
/// @notice `withdraw` is the only call that leaves the contract, and it makes that call last. A recipient
/// that reverts therefore blocks nobody else, and one that re-enters finds its credit gone.
abstract contract Credits {
    mapping(address account => uint256) private _credits;

    event Withdrawn(address indexed account, address recipient, uint256 amount);

    error NothingToWithdraw();
    error NoRecipient();

    /// @param recipient Any address, so that an account which cannot take ether is not cut off from its own.
    function withdraw(address payable recipient) external {
        uint256 amount = _credits[msg.sender];
        // Comparing with zero: no drift in the block's time can keep a credit from its owner.
        // slither-disable-next-line incorrect-equality
        if (amount == 0) revert NothingToWithdraw();
        if (recipient == address(0)) revert NoRecipient();
        _credits[msg.sender] = 0;
        emit Withdrawn(msg.sender, recipient, amount);
        Address.sendValue(recipient, amount);
    }

    function creditOf(address account) external view returns (uint256) {
        return _credits[account];
    }

    function _credit(address account, uint256 amount) internal {
        _credits[account] += amount;
    }
}
