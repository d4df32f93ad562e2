"""The project's settings, in an environment that holds nothing of the user's."""

import atexit
import os
import shutil
import tempfile

_HOME = tempfile.mkdtemp(prefix="whyscale-tests-")
_OWNER = os.getpid()
atexit.register(lambda: os.getpid() == _OWNER and shutil.rmtree(_HOME, ignore_errors=True))

for _name in [name for name in os.environ if name.startswith(("WHYSCALE_", "AWS_", "KUBERNETES_"))]:
    del os.environ[_name]
os.environ.update(
    WHYSCALE_DATA_DIR=_HOME,
    WHYSCALE_SECRET_KEY="only-for-tests-" + "0123456789" * 5,
    WHYSCALE_DATABASE_URL=os.environ.get("TEST_DATABASE_URL", ""),
    KUBECONFIG=f"{_HOME}/no-kubeconfig",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_CONFIG_FILE=f"{_HOME}/no-aws-config",
    AWS_SHARED_CREDENTIALS_FILE=f"{_HOME}/no-aws-credentials",
    AWS_EC2_METADATA_DISABLED="true",
)

from dashboard.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise every test client indexes all the static files again.
WHITENOISE_AUTOREFRESH = True
