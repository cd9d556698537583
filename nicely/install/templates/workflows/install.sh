# Debian's images come without the part of Python that makes environments.
python3 -I -c 'import ensurepip' || { apt-get update -qq; apt-get install -qqy python3-venv; }
python3 -I -m venv env
env/bin/pip install --quiet --disable-pip-version-check --no-compile -r .nicely/requirements.txt
