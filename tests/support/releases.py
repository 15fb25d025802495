"""Releases of a CLI that are not installed: a script in its place, first on the PATH."""

import os


def pretend(box, cli, version, otherwise="exit 1"):
    """`otherwise` is the shell command for all but `--version`."""
    script = f'#!/bin/sh\n[ "$1" = --version ] && echo "{cli} {version}" && exit\n{otherwise}\n'
    program = box.write(box.root / "bin" / cli, script)
    program.chmod(0o700)
    box.env["PATH"] = f"{program.parent}{os.pathsep}{box.env['PATH']}"
    return program
