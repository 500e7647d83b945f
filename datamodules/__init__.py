"""DataModules, with their samplers and augmentation."""

import os

# Without this, importing albumentations asks a server for its newest version. Workers inherit it.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
