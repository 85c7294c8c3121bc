"""The command that serves the web console."""

import os
from typing import Annotated

import typer

from firstbite import progress
from firstbite.cli import options
from firstbite.cli.inputs import open_input
from firstbite.errors import UsageError
from firstbite.store.locations import open_files

commands = typer.Typer()


@commands.command()
def console(
    input_folder: options.Input,
    store: options.Store,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")] = 8600,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    public_url: Annotated[str | None, typer.Option(metavar="URL", help="Where people open it, behind a proxy.")] = None,
    user_header: Annotated[
        str | None, typer.Option(metavar="HEADER", help="Take the user from this header of a sign-in proxy.")
    ] = None,
    trusted_proxy: Annotated[
        list[str] | None,
        typer.Option(metavar="NETWORK", help="Where that header may come from. May be repeated. Default: loopback."),
    ] = None,
    config: options.Config = None,
    engine: options.Engine = "duckdb",
    spark_master: options.SparkMaster = options.LOCAL_SPARK,
) -> None:
    """Serve the launch team's web pages, and print the address to open.

    The team's password is FIRSTBITE_CONSOLE_PASSWORD. Without it one is made, and is part of the printed address.
    """
    import socket
    import threading
    from functools import partial

    with progress.step("Start"):
        import uvicorn

        from firstbite.console.access import Access
        from firstbite.console.app import create_app
        from firstbite.console.backend import Backend
        from firstbite.console.state import read_secret

    (source, _), files = open_input(input_folder, config), open_files(store)
    if not source.names(""):
        progress.say(f"Warning: {source.root} is empty or does not exist. Check --input.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or --host."
        ) from None
    password = os.environ.pop("FIRSTBITE_CONSOLE_PASSWORD", None)
    access = Access(read_secret(files), password, user_header, trusted_proxy or (), public_url)
    shared = [f"--input={source.root}", f"--store={files.root}", f"--engine={engine}", f"--spark-master={spark_master}"]
    backend = Backend(partial(open_input, input_folder, config), files, shared + [f"--config={config}"] * bool(config))
    with progress.step("Read the input and the store"):
        backend.warm()
    threading.Thread(target=backend.keep_warm, daemon=True).start()

    name = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = (public_url or f"http://{name}:{listener.getsockname()[1]}").rstrip("/")
    progress.say("Open this address. Ctrl+C stops the console.")
    print(f"{address}/" if user_header or password else f"{address}/sign-in?password={access.password}", flush=True)
    # No access log, which would hold that password. No forwarded addresses, which anyone could claim.
    settings = uvicorn.Config(create_app(backend, access), log_level="warning", access_log=False, proxy_headers=False)
    uvicorn.Server(settings).run([listener])
