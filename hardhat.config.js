const { subtask } = require("hardhat/config");
const { TASK_COMPILE_SOLIDITY_GET_SOLC_BUILD } = require("hardhat/builtin-tasks/task-names");
require("@nomicfoundation/hardhat-ethers");
require("@nomicfoundation/hardhat-chai-matchers");
require("solidity-coverage");

// Compile with the pinned npm `solc`, so that a build downloads nothing and is the same everywhere.
subtask(TASK_COMPILE_SOLIDITY_GET_SOLC_BUILD, async ({ solcVersion }) => ({
  compilerPath: require.resolve("solc/soljson.js"),
  isSolcJs: true,
  version: solcVersion,
  longVersion: require("solc").version(),
}));

module.exports = {
  solidity: {
    version: "0.8.30",
    // scripts/export-contracts.js reads these too, so the bytecode that is tested is the one that ships.
    settings: {
      evmVersion: "cancun",
      optimizer: { enabled: true, runs: 10_000 },
      // Without the metadata hash, editing a comment leaves deployed networks matching the source.
      metadata: { bytecodeHash: "none" },
    },
  },
  paths: { tests: "tests/contracts", artifacts: "build/artifacts", cache: "build/cache" },
  mocha: { reporter: "dot" },
};
