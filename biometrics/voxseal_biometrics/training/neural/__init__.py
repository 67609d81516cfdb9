"""Neural encoders by name."""

from voxseal_biometrics.training.components import Component
from voxseal_biometrics.training.neural.convolutional import AttentiveResNet, Vgg
from voxseal_biometrics.training.neural.feedforward import DVector, JVector, XVector
from voxseal_biometrics.training.neural.pretraining import (
    DenoisingAutoencoder,
    RbmStack,
    VariationalAutoencoder,
)
from voxseal_biometrics.training.neural.published import CamPlusPlus, Ge2e
from voxseal_biometrics.training.neural.recurrent import CnnGru, EndToEndLstm
from voxseal_biometrics.training.neural.waveform import IirNet, LateFusion, SincNet

METHODS: dict[str, type[Component]] = {
    "d-vector": DVector,
    "j-vector": JVector,
    "x-vector": XVector,
    "lstm": EndToEndLstm,
    "cnn-gru": CnnGru,
    "vgg": Vgg,
    "resnet-attention": AttentiveResNet,
    "sincnet": SincNet,
    "iir-net": IirNet,
    "late-fusion": LateFusion,
    "rbm": RbmStack,
    "denoising-autoencoder": DenoisingAutoencoder,
    "variational-autoencoder": VariationalAutoencoder,
    "campplus": CamPlusPlus,
    "ge2e": Ge2e,
}
