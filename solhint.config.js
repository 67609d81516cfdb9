// solhint finds only `.solhint.json` by itself, and with no rules it passes everything: run `npm run lint`.
module.exports = {
  extends: "solhint:recommended",
  rules: {
    "max-line-length": ["error", 120],
    "code-complexity": ["error", 8],
    // Constructors have had no visibility since Solidity 0.7.
    "func-visibility": ["error", { ignoreConstructors: true }],
    // It demands a tag for every parameter and an author for every file. Comments here say why.
    "use-natspec": "off",
    // Only what a client filters by is indexed: each topic costs gas.
    "gas-indexed-events": "off",
    // The long strings are EIP-712 types, which the compiler hashes away.
    "gas-small-strings": "off",
    // A boundary is written as it is specified, which is worth three gas.
    "gas-strict-inequalities": "off",
    // Stored structs are packed. The one that it reports is never stored.
    "gas-struct-packing": "off",
  },
};
