"""Print the seconds of a second call of the API: `api_call.py COMMAND ARGUMENTS_AS_JSON`."""

import json
import sys
import time

import portab


def main(command, arguments):
    function, options = getattr(portab, command), json.loads(arguments)
    function(**options)
    start = time.perf_counter()
    function(**options)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
