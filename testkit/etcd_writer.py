"""Writes a new key to etcd about 18 times a second, each over a new connection and with no second try.

It prints `ok KEY TERM` or `failed KEY REASON` for each.
"""

import base64
import http.client
import itertools
import json
import ssl
import sys
import time


def connect(scheme: str, address: str) -> http.client.HTTPConnection:
    if scheme == "http":
        return http.client.HTTPConnection(address, 2379, timeout=5)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return http.client.HTTPSConnection(address, 2379, timeout=5, context=context)


def write(scheme: str, address: str, key: str) -> str:
    connection = connect(scheme, address)
    encoded = base64.b64encode(key.encode()).decode()
    try:
        connection.request("POST", "/v3/kv/put", json.dumps({"key": encoded, "value": encoded}))
        answer = json.load(connection.getresponse())
        if "header" not in answer:
            return f"failed {key} {answer}"
        return f"ok {key} {answer['header']['raft_term']}"
    except (OSError, ValueError, http.client.HTTPException) as error:
        return f"failed {key} {error!r}"
    finally:
        connection.close()


def main() -> None:
    scheme, address = sys.argv[1:]
    for number in itertools.count():
        print(write(scheme, address, f"write-{number}"), flush=True)
        time.sleep(0.05)


if __name__ == "__main__":
    main()
