"""A feed service that loads its releases and then forks: python preloaded_service.py STORE NEXT_STORE REQUEST WARM_UP

With WARM_UP `feed`, it also serves before the fork. One child serves what was loaded. Then NEXT_STORE's log is
published, and another child has to load its release. Each feed is one line.
"""

import json
import os
import shutil
import signal
import sys

import firstbite


def main(store, next_store, request, warm_up):
    client, request = firstbite.Client(store), json.loads(request)

    def serve():
        feed = client.feed(request)
        trees = client.release(request["city"]).model.model.ranker.file.trees
        print(json.dumps(feed | {"trees": trees}), flush=True)

    def serve_in_child():
        if not (pid := os.fork()):
            signal.alarm(20)  # It ends a hang.
            serve()
            os._exit(0)
        if code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
            sys.exit(f"The child ended with {code}.")

    client.refresh()
    if warm_up == "feed":
        client.feed(request)
    serve_in_child()
    shutil.copytree(next_store, store, dirs_exist_ok=True)
    serve_in_child()


if __name__ == "__main__":
    main(*sys.argv[1:])
