// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.30;

import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";

/// @title Speaker models: an embedding space and its thresholds.
/// @notice An id is the hash of what it names, so anyone may publish a model and nobody can change one.
contract Models {
    struct Model {
        bytes32 id;
        bytes32 description;
        uint16[] thresholds;
    }

    uint256 public constant MAX_THRESHOLDS = 4;
    /// @notice The largest positive score in GF(65521).
    uint16 public constant MAX_SCORE = 32_760;

    /// @dev Numbers count from 1. They let an enrollment name its model in four bytes.
    mapping(uint32 number => Model) private _models;
    mapping(bytes32 id => uint32 number) private _numbers;
    mapping(bytes32 description => bytes32 product) private _products;
    uint256 private _count;

    event ModelPublished(bytes32 indexed model, bytes32 description, uint16[] thresholds);
    event DescriptionBound(bytes32 indexed description, bytes32 indexed product);

    error AlreadyPublished(bytes32 model);
    error InvalidThresholds();
    error UnknownModel(bytes32 model);
    error UnknownThreshold(uint8 strictness);

    /// @param description The SHA-256 of the model pack's description.
    /// @param thresholds Scores on rounded vectors: the default first, then stricter ones.
    function publish(bytes32 description, uint16[] calldata thresholds) external {
        if (thresholds.length == 0 || thresholds.length > MAX_THRESHOLDS) revert InvalidThresholds();
        uint16 previous = 0;
        for (uint256 i = 0; i < thresholds.length; ++i) {
            if (thresholds[i] <= previous || thresholds[i] > MAX_SCORE) revert InvalidThresholds();
            previous = thresholds[i];
        }
        bytes32 id = keccak256(abi.encode(description, thresholds));
        if (_numbers[id] != 0) revert AlreadyPublished(id);
        uint32 number = SafeCast.toUint32(++_count);
        _numbers[id] = number;
        _models[number] = Model({id: id, description: description, thresholds: thresholds});
        emit ModelPublished(id, description, thresholds);
    }

    /// @notice Show that a description names a product. Every model with that description, whenever it is
    /// published and whatever its thresholds, then needs the product's licence.
    /// @dev Only the description's own preimage can bind it, so anyone may call this, nobody can bind it
    /// to something else, and nobody can bind an open model's description at all.
    /// @param rest The SHA-256 of the rest of the description.
    function bind(bytes32 product, bytes32 rest) external {
        bytes32 description = sha256(abi.encode(product, rest));
        _products[description] = product;
        emit DescriptionBound(description, product);
    }

    function count() external view returns (uint256) {
        return _count;
    }

    /// @notice The product whose licence a description needs, or zero for an open model.
    function productOf(bytes32 description) external view returns (bytes32) {
        return _products[description];
    }

    function numberOf(bytes32 model) external view returns (uint32 number) {
        number = _numbers[model];
        if (number == 0) revert UnknownModel(model);
    }

    function modelAt(uint32 number) external view returns (Model memory) {
        return _models[number];
    }

    function thresholdOf(
        uint32 number,
        uint8 strictness
    ) external view returns (bytes32 id, uint16 threshold, bytes32 product) {
        Model storage model = _models[number];
        if (strictness >= model.thresholds.length) revert UnknownThreshold(strictness);
        return (model.id, model.thresholds[strictness], _products[model.description]);
    }
}
