const { expect } = require("chai");

/** Asserts that `call` reverts with one of `contract`'s custom errors, and with exactly these arguments. */
const refused = (call, contract, error, ...args) =>
  expect(call)
    .to.be.revertedWithCustomError(contract, error)
    .withArgs(...args);

module.exports = { refused };
