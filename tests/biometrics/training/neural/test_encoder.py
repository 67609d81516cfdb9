from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn.functional import cosine_similarity

from tests.biometrics.training.tiny_networks import PLAIN, error, few_speakers, same_weights, tiny, trained
from voxseal_biometrics.audio import RATE
from voxseal_biometrics.encoders import ENCODERS
from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.neural import METHODS
from voxseal_biometrics.training.trainer.curriculum import pseudo_label
from voxseal_biometrics.training.trainer.pruning import channel_groups
from voxseal_errors import InputError

pytestmark = pytest.mark.usefixtures("speech")


class Source(torch.nn.Module):
    def __init__(self, network, extract):
        super().__init__()
        self.network, self.extract = network, extract

    def forward(self, waves):
        return self.network(self.extract(waves))


@pytest.fixture(scope="module")
def source(speech):
    return Source(*trained(steps=30, rate=0.02, **PLAIN))


def waves():
    return torch.tensor(np.stack([one.samples[: RATE // 2] for one in few_speakers().validation]))


@torch.no_grad()
def similarity(first, second):
    return cosine_similarity(first(waves()), second(waves())).mean()


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize("objective", ["contrastive", "triplet"])
def test_a_metric_learning_objective_lowers_the_eer(objective):
    assert error(*trained(objective=objective, steps=30, rate=0.02, **PLAIN)) < 0.6 * error(*tiny())


def test_fine_tuning_starts_from_the_source_and_leaves_it_alone(source):
    before = {key: tensor.clone() for key, tensor in source.state_dict().items()}
    tuned = Source(*trained(run=RunConfig(source=source), **PLAIN))
    assert similarity(tuned, source) > 0.9 > similarity(Source(*trained(**PLAIN)), source)
    assert not same_weights(tuned.state_dict(), before) and same_weights(source.state_dict(), before)
    statistics = [key for key in before if "running" in key]
    assert all(torch.equal(tuned.state_dict()[key], before[key]) for key in statistics)


def test_pruning_makes_a_smaller_network_that_its_options_alone_rebuild(source):
    pruned, extract = trained(run=RunConfig(source=source), keep=0.5, steps=30, rate=0.02, **PLAIN)
    assert size(pruned) < 0.65 * size(source)
    assert error(pruned, extract) < 0.6 * error(*tiny())
    tiny(keep=0.5)[0].load_state_dict(pruned.state_dict())


@torch.no_grad()
def test_pruning_re_estimates_the_batch_norm_statistics(source):
    pruned, extract = trained(run=RunConfig(source=source), keep=0.5, steps=0, **PLAIN)
    batch = extract(torch.tensor(np.stack([one.samples[: RATE // 4] for one in few_speakers().training])))
    assert cosine_similarity(pruned.eval()(batch), pruned.train()(batch)).mean() > 0.85


@pytest.mark.parametrize("name", ["x-vector", "vgg", "resnet-attention", "variational-autoencoder"])
@torch.no_grad()
def test_pruning_removes_unused_channels_without_changing_the_output(name):
    network, extract = tiny(name)
    for group in channel_groups(network):
        for reader in group.consumers:
            reader.weight[:, ::2] = 0
    before, whole = network(extract(waves())), size(network)
    for group in channel_groups(network):
        group.prune(group.size // 2)
    assert size(network) < 0.9 * whole
    assert torch.allclose(network(extract(waves())), before, atol=1e-4)


def test_a_student_of_another_kind_comes_to_give_its_teachers_vectors(source):
    student, alone = (
        Source(*trained("sincnet", RunConfig(source=teacher), steps=30, distil=distil, rate=0.02, **PLAIN))
        for teacher, distil in ((source, 1), (None, 0))
    )
    assert similarity(student, source) > 0.3 + similarity(alone, source)


@pytest.mark.parametrize("name", ["campplus", "ge2e"])
def test_a_built_in_network_is_fine_tuned_from_its_published_weights(weights, name):
    published, tuned = (
        ENCODERS[name].network(weights[name]),
        METHODS[name](1, steps=1, batch=8, seconds=0.5, **PLAIN),
    )
    tuned.fit(Corpus(few_speakers().training), lambda waves: waves[..., None], RunConfig(source=published))
    assert similarity(tuned.layers, published) > 0.9
    assert not same_weights(tuned.layers.state_dict(), published.state_dict())


def test_campplus_loses_a_third_of_its_weights_with_half_its_inner_channels(weights):
    published, pruned = ENCODERS["campplus"].network(weights["campplus"]), METHODS["campplus"](1, keep=0.5)
    assert size(pruned) < 0.67 * size(published)
    assert pruned.eval()(waves()[:1, :, None]).shape == (1, 192)


def test_a_curriculum_labels_consistent_recordings_first_and_clusters_them_by_speaker():
    def voice(*levels):
        return np.repeat(np.float32(levels), 100)

    def embed(waves):
        return torch.cat([waves[:, :1].cos(), waves[:, :1].sin()], 1)

    labelled = [Utterance(voice(angle), str(angle)) for angle in (0, 0.5, 3)]
    corpus = Corpus(labelled, unlabelled=[voice(1, 1), voice(4, 5.5), voice(2.5, 2.5), voice(1.1, 1.1)])
    easy = pseudo_label(corpus, embed, 0.75, np.random.default_rng(0))
    assert [one.samples[0] for one in easy] == pytest.approx([1, 2.5, 1.1])
    assert easy[0].speaker == easy[2].speaker != easy[1].speaker
    assert len(pseudo_label(corpus, embed, 1, np.random.default_rng(0))) == 4


def test_a_curriculum_goes_on_from_the_labelled_speech_with_more_classes(tmp_path):
    trained(run=RunConfig(folder=tmp_path), curriculum=1, **PLAIN)
    first, second = (load_file(tmp_path / f"x-vector{stage}.checkpoint") for stage in ("", "-curriculum-1"))
    assert len(first["module/objective.centres"]) == 5 < len(second["module/objective.centres"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"objective": "hinge"}, "choose from softmax"),
        ({"step": 3}, "takes only width"),
        ({"steps": -1}, "option steps"),
        ({"distil": 0.5}, "needs a teacher"),
        ({"pretraining": 5}, "no way to learn without labels"),
        ({"name": "lstm", "keep": 0.5}, "no channels that can be pruned"),
        ({"name": "campplus"}, "published size"),
    ],
)
def test_options_that_cannot_work_are_refused_with_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        trained(**options)


def test_speech_or_a_source_that_does_not_suit_the_recipe_is_refused(source):
    labelled = few_speakers().training
    for cause, options in {
        "at least two": {"corpus": Corpus(labelled[:4])},
        "needs unlabelled speech": {"corpus": Corpus(labelled), "curriculum": 1},
        "two phrases or more": {
            "corpus": Corpus([replace(one, text=one.speaker) for one in labelled]),
            "text": 1,
        },
        "holds no x-vector network of this recipe's size": {"run": RunConfig(source=source), "channels": 32},
        "gives frames": {"run": RunConfig(source=Source(torch.nn.Identity(), source.extract)), "distil": 1},
        "holds no vgg network": {"run": RunConfig(source=source), "name": "vgg"},
    }.items():
        with pytest.raises(InputError, match=cause):
            trained(**options)
