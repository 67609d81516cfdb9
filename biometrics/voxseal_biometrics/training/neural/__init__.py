"""Neural encoders by name."""

from voxseal_biometrics.training.neural.autoencoders import DenoisingAutoencoder, VariationalAutoencoder
from voxseal_biometrics.training.neural.cnn_gru import CnnGru
from voxseal_biometrics.training.neural.d_vector import DVector, JVector
from voxseal_biometrics.training.neural.filters import IirNet, SincNet
from voxseal_biometrics.training.neural.late_fusion import LateFusion
from voxseal_biometrics.training.neural.lstm import EndToEndLstm
from voxseal_biometrics.training.neural.published import CamPlusPlus, Ge2e
from voxseal_biometrics.training.neural.rbm import RbmStack
from voxseal_biometrics.training.neural.resnet import AttentiveResNet
from voxseal_biometrics.training.neural.vgg import Vgg
from voxseal_biometrics.training.neural.x_vector import XVector
from voxseal_biometrics.training.parts import Part

METHODS: dict[str, type[Part]] = {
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
