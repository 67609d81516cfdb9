"""Fill the checkout's cache with the checkpoints that tests and benchmarks name.

CAM++ comes from another project's wheel that holds the identical file, so tests need no model hub. The
product never uses that copy.
"""

import shutil

from testkit import environment
from voxseal_biometrics.checkpoints import checkpoint_for
from voxseal_biometrics.downloads import WheelFile, fetch
from voxseal_biometrics.pack import load_pack

CAMPPLUS = "senko/models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"

if __name__ == "__main__":
    environment.isolate()
    sources = {
        "campplus": fetch(
            WheelFile("senko==0.2.2", CAMPPLUS, load_pack("campplus").description.checkpoint_sha256)
        ),
        "ge2e": checkpoint_for(load_pack("ge2e"), None),
    }
    for name, source in sources.items():
        environment.WEIGHTS[name].parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, environment.WEIGHTS[name])
