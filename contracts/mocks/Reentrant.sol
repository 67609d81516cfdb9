// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {Address} from "@openzeppelin/contracts/utils/Address.sol";

/// @title An account for the tests that makes any call, and another from inside the next payment to it.
contract Reentrant {
    bytes private _again;

    event Reentered(bool succeeded);

    // Being complex is its purpose.
    // solhint-disable-next-line no-complex-fallback
    receive() external payable {
        bytes memory again = _again;
        delete _again;
        // A refusal must not undo the payment, so that the test can see both.
        // solhint-disable-next-line avoid-low-level-calls
        (bool succeeded, ) = msg.sender.call(again);
        emit Reentered(succeeded);
    }

    function act(address target, bytes calldata data, bytes calldata again) external payable {
        _again = again;
        Address.functionCallWithValue(target, data, msg.value);
    }
}
