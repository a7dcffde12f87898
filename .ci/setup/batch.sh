# The batch tests open reports in a browser, and keep it and Dask inside a network namespace.
apt-get update -qq
apt-get install -y -qq --no-install-recommends chromium iproute2 > /dev/null
