"""Print the seconds of a second call of the API: `api_call.py COMMAND ARGUMENTS`.

ARGUMENTS is a JSON pair of the positional and the keyword arguments.
"""

import json
import sys
import time

import portab


def main(command, arguments):
    function, (operands, options) = getattr(portab, command), json.loads(arguments)
    function(*operands, **options)
    start = time.perf_counter()
    function(*operands, **options)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
