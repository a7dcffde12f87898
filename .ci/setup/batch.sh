# The batch tests open reports in two browsers, and keep them and Dask inside a network namespace.
apt-get update -qq
apt-get install -y -qq --no-install-recommends chromium firefox-esr iproute2 > /dev/null
