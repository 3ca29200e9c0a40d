import subprocess
import sys


def test_load_model_suppresses_native_logging_and_restores_stderr():
    code = (
        "import sys; from perception.face.networks import load_model; "
        "load_model('face_landmark', 192); sys.stderr.write('a')"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr == b"a"
