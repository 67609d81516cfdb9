"""Neural encoders by name."""

from biometrics.systems.neural.autoencoders import DenoisingAutoencoder, VariationalAutoencoder
from biometrics.systems.neural.cnn_gru import CnnGru
from biometrics.systems.neural.d_vector import DVector, JVector
from biometrics.systems.neural.filters import IirNet, SincNet
from biometrics.systems.neural.late_fusion import LateFusion
from biometrics.systems.neural.lstm import EndToEndLstm
from biometrics.systems.neural.published import CamPlusPlus, Ge2e
from biometrics.systems.neural.rbm import RbmStack
from biometrics.systems.neural.resnet import AttentiveResNet
from biometrics.systems.neural.vgg import Vgg
from biometrics.systems.neural.x_vector import XVector
from biometrics.systems.parts import Part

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
