// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

/// @title What licensors sell, at what price, and to whom.
/// @notice A product's id is the hash of its licensor's address and the model it began as, so nobody can
/// offer another's product, however early they see it.
abstract contract Offers {
    struct Quote {
        /// In wei, for each term.
        uint96 price;
        /// In seconds.
        uint32 term;
        /// The SHA-256 of the licence's text.
        bytes32 terms;
    }

    struct Offer {
        address licensor;
        /// Whether only invited accounts may buy and renew.
        bool restricted;
        Quote quote;
    }

    enum Standing {
        Unlisted,
        Invited,
        Barred
    }

    struct Invitation {
        Standing standing;
        /// Seconds that the account may take, once, without paying.
        uint32 trial;
    }

    mapping(bytes32 product => Offer) private _offers;
    mapping(bytes32 product => mapping(address account => Invitation)) private _invitations;

    event Offered(bytes32 indexed product, address indexed licensor, Quote quote, bool restricted);
    event Invited(bytes32 indexed product, address indexed account, uint32 trial);

    error EmptyTerm();
    error NotTheLicensor(bytes32 product);
    error NotOffered(bytes32 product);
    error NotInvited(address account);
    error OfferChanged();
    error WrongPayment(uint96 price);

    modifier onlyLicensor(bytes32 product) {
        if (_offers[product].licensor != msg.sender) revert NotTheLicensor(product);
        _;
    }

    /// @notice Make or change an offer. What has been bought already keeps its price and term.
    /// @param origin The description hash of the licensor's own pack.
    function offer(bytes32 origin, Quote calldata quote, bool restricted) external {
        if (quote.term == 0) revert EmptyTerm();
        bytes32 product = keccak256(abi.encode(msg.sender, origin));
        _offers[product] = Offer({licensor: msg.sender, restricted: restricted, quote: quote});
        emit Offered(product, msg.sender, quote, restricted);
    }

    /// @notice Let an account buy, even after a revocation, and take `trial` seconds free.
    function invite(bytes32 product, address account, uint32 trial) external onlyLicensor(product) {
        _invitations[product][account] = Invitation({standing: Standing.Invited, trial: trial});
        emit Invited(product, account, trial);
    }

    function invitationOf(bytes32 product, address account) external view returns (Invitation memory) {
        return _invitations[product][account];
    }

    /// @notice An unknown product gives an offer whose licensor is the zero address.
    function offerOf(bytes32 product) public view returns (Offer memory) {
        return _offers[product];
    }

    function _bar(bytes32 product, address account) internal {
        _invitations[product][account] = Invitation({standing: Standing.Barred, trial: 0});
    }

    /// @dev The buyer names the quote that they read, so a licensor cannot front-run a purchase with another.
    /// @return term The seconds that the sender has now paid for. Paying nothing uses up their trial.
    function _accept(bytes32 product, Quote calldata quote) internal returns (uint32 term) {
        Offer memory current = _offers[product];
        if (current.licensor == address(0)) revert NotOffered(product);
        Invitation storage invitation = _invitations[product][msg.sender];
        if (invitation.standing == Standing.Barred || (current.restricted && invitation.standing != Standing.Invited)) {
            revert NotInvited(msg.sender);
        }
        if (keccak256(abi.encode(quote)) != keccak256(abi.encode(current.quote))) revert OfferChanged();
        if (msg.value == 0 && invitation.trial != 0) {
            (term, invitation.trial) = (invitation.trial, 0);
            return term;
        }
        if (msg.value != quote.price) revert WrongPayment(quote.price);
        return quote.term;
    }
}
