// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {Credits} from "./Credits.sol";
import {Offers} from "./Offers.sol";

/// @title Licences to serve a model, and the ether paid for them.
/// @notice Every wei is in exactly one place: an order, a period or a credit. An order becomes a period when
/// a copy is delivered, and is otherwise refunded. The licensor earns a period second by second, so what is
/// still unearned is always there to refund. There is no administrator.
contract Licences is Offers, Credits {
    struct Order {
        uint96 escrow;
        /// Zero when nothing is on order.
        uint32 term;
        uint40 deadline;
        /// The block whose `Ordered` event has the licensee's encryption keys.
        uint56 placed;
    }

    struct Period {
        /// Earned evenly from `start` to `end`.
        uint96 unearned;
        uint40 start;
        uint40 end;
    }

    struct Licence {
        address licensee;
        Order order;
        /// The running period and one renewal, in either order. Each keeps its own price.
        Period[2] periods;
        /// The SHA-256 inside the CID of the copy's index. Zero until the first delivery.
        bytes32 copy;
    }

    /// @notice Delivery must come before this ends and a refund after, so nobody gets both copy and refund.
    uint40 public constant DELIVERY_TIME = 3 days;

    // Both are written through storage references, which slither does not follow.
    // slither-disable-start uninitialized-state
    mapping(bytes32 product => mapping(address licensee => Licence)) private _licences;
    mapping(bytes32 product => address[]) private _licensees;
    // slither-disable-end uninitialized-state

    event Ordered(bytes32 indexed product, address indexed licensee, bytes keys);
    event Delivered(bytes32 indexed product, address indexed licensee, bytes32 copy);
    event Extended(bytes32 indexed product, address indexed licensee, uint40 expiry, uint96 paid);
    event Refunded(bytes32 indexed product, address indexed licensee, uint256 amount);
    event Revoked(bytes32 indexed product, address indexed licensee);

    error AlreadyOrdered();
    error AlreadyDelivered();
    error AlreadyRenewed();
    error NothingOrdered();
    error NothingDelivered();
    error EmptyCopy();
    error DeliveryOverdue(uint40 deadline);
    error DeliveryNotOverdue(uint40 deadline);

    /// @notice Pay for a first term into escrow. It starts when the copy is delivered.
    /// @param keys The public keys to which the copy must be encrypted.
    function buy(bytes32 product, Quote calldata quote, bytes calldata keys) external payable {
        Licence storage licence = _licences[product][msg.sender];
        if (licence.order.term != 0) revert AlreadyOrdered();
        if (licence.copy != 0) revert AlreadyDelivered();
        licence.order = Order({
            term: _accept(product, quote),
            escrow: SafeCast.toUint96(msg.value),
            deadline: uint40(block.timestamp) + DELIVERY_TIME,
            placed: SafeCast.toUint56(block.number)
        });
        if (licence.licensee == address(0)) {
            licence.licensee = msg.sender;
            _licensees[product].push(msg.sender);
        }
        emit Ordered(product, msg.sender, keys);
    }

    /// @notice Fill an order, or replace a copy that was lost. A replacement changes no date and no payment.
    function deliver(bytes32 product, address licensee, bytes32 copy) external onlyLicensor(product) {
        if (copy == 0) revert EmptyCopy();
        Licence storage licence = _licences[product][licensee];
        if (licence.copy == 0) {
            Order memory order = _takeOrder(licence);
            if (block.timestamp >= order.deadline) revert DeliveryOverdue(order.deadline);
            _extend(product, licence, order.term, order.escrow);
        }
        licence.copy = copy;
        emit Delivered(product, licensee, copy);
    }

    /// @notice Add a term after the present one, or from now if that has ended.
    function renew(bytes32 product, Quote calldata quote) external payable {
        Licence storage licence = _licences[product][msg.sender];
        if (licence.copy == 0) revert NothingDelivered();
        _extend(product, licence, _accept(product, quote), SafeCast.toUint96(msg.value));
    }

    /// @notice Credit the licensee with an order that was not filled in time. Anyone may call it.
    function refund(bytes32 product, address licensee) external {
        Order memory order = _takeOrder(_licences[product][licensee]);
        if (block.timestamp < order.deadline) revert DeliveryNotOverdue(order.deadline);
        _refund(product, licensee, order.escrow);
    }

    /// @notice End a licence or decline an order, refund all that is unearned, and bar the account.
    function revoke(bytes32 product, address licensee) external onlyLicensor(product) {
        collect(product, licensee);
        Licence storage licence = _licences[product][licensee];
        uint256 unused = uint256(licence.order.escrow) + licence.periods[0].unearned + licence.periods[1].unearned;
        _clear(licence.order);
        delete licence.periods;
        _bar(product, licensee);
        _refund(product, licensee, unused);
        emit Revoked(product, licensee);
    }

    function covers(bytes32 product, address licensee) external view returns (bool) {
        return block.timestamp < _expiry(_licences[product][licensee]);
    }

    function licenceOf(bytes32 product, address licensee) external view returns (Licence memory) {
        return _licences[product][licensee];
    }

    /// @notice Up to `limit` of a product's licences, in the order of their first purchase, from `start`.
    function licencesOf(bytes32 product, uint256 start, uint256 limit) external view returns (Licence[] memory page) {
        address[] storage licensees = _licensees[product];
        page = new Licence[](Math.min(limit, Math.saturatingSub(licensees.length, start)));
        for (uint256 i = 0; i < page.length; ++i) {
            page[i] = _licences[product][licensees[start + i]];
        }
    }

    /// @notice Credit the licensor with what this licence has earned so far. Anyone may call it.
    function collect(bytes32 product, address licensee) public {
        Period[2] storage periods = _licences[product][licensee].periods;
        _credit(offerOf(product).licensor, uint256(_earn(periods[0])) + _earn(periods[1]));
    }

    function _extend(bytes32 product, Licence storage licence, uint32 term, uint96 paid) private {
        // This empties a period that has ended, before it is written over.
        collect(product, licence.licensee);
        Period storage spare = licence.periods[licence.periods[0].end <= licence.periods[1].end ? 0 : 1];
        if (block.timestamp < spare.end) revert AlreadyRenewed();
        uint40 start = uint40(Math.max(block.timestamp, _expiry(licence)));
        (spare.unearned, spare.start, spare.end) = (paid, start, start + term);
        emit Extended(product, licence.licensee, start + term, paid);
    }

    /// @dev Rounds down, and the last second takes what rounding left.
    function _earn(Period storage period) private returns (uint96 earned) {
        uint40 until = uint40(Math.min(block.timestamp, period.end));
        if (until <= period.start) return 0;
        earned = uint96((uint256(period.unearned) * (until - period.start)) / (period.end - period.start));
        period.unearned -= earned;
        period.start = until;
    }

    function _takeOrder(Licence storage licence) private returns (Order memory order) {
        order = licence.order;
        if (order.term == 0) revert NothingOrdered();
        _clear(licence.order);
    }

    /// @dev `placed` stays, since a replacement copy needs the keys again.
    function _clear(Order storage order) private {
        (order.escrow, order.term, order.deadline) = (0, 0, 0);
    }

    function _refund(bytes32 product, address licensee, uint256 amount) private {
        _credit(licensee, amount);
        emit Refunded(product, licensee, amount);
    }

    function _expiry(Licence storage licence) private view returns (uint256) {
        return Math.max(licence.periods[0].end, licence.periods[1].end);
    }
}
