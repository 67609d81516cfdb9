const { expect } = require("chai");
const { ethers } = require("hardhat");
const { DESCRIPTION, THRESHOLDS, deployed, modelId } = require("./network");
const { refused } = require("./refusal");

describe("Models", () => {
  let models, model, relayer;

  beforeEach(async () => ({ models, model, relayer } = await deployed()));

  it("lets anyone publish a model, under the hash of its description and thresholds", async () => {
    const thresholds = [1, 2, 3, 32_760];
    const id = modelId(DESCRIPTION, thresholds);
    await expect(models.connect(relayer).publish(DESCRIPTION, thresholds))
      .to.emit(models, "ModelPublished")
      .withArgs(id, DESCRIPTION, thresholds);
    expect([await models.numberOf(id), await models.count()]).to.deep.equal([2, 2]);
    expect(await models.modelAt(2)).to.deep.equal([id, DESCRIPTION, thresholds]);
  });

  it("gives each threshold by its strictness", async () => {
    for (const [strictness, threshold] of THRESHOLDS.entries()) {
      expect(await models.thresholdOf(1, strictness)).to.deep.equal([model, threshold, ethers.ZeroHash]);
    }
  });

  it("refuses a strictness that the model lacks, and any strictness of a number never issued", async () => {
    await refused(models.thresholdOf(1, 3), models, "UnknownThreshold", 3);
    await refused(models.thresholdOf(0, 0), models, "UnknownThreshold", 0);
  });

  it("refuses to publish a model twice", async () => {
    await refused(models.publish(DESCRIPTION, THRESHOLDS), models, "AlreadyPublished", model);
  });

  it("has no number for a model that was never published", async () => {
    await refused(models.numberOf(DESCRIPTION), models, "UnknownModel", DESCRIPTION);
  });

  for (const [fault, thresholds] of Object.entries({
    "no threshold": [],
    "five thresholds": [1, 2, 3, 4, 5],
    "a threshold of zero": [0],
    "a repeated threshold": [100, 100],
    "thresholds that fall": [100, 300, 200],
    "a threshold that the field reads as negative": [100, 32_761],
  })) {
    it(`refuses ${fault}`, () => refused(models.publish(DESCRIPTION, thresholds), models, "InvalidThresholds"));
  }
});
