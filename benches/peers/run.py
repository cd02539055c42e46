#!/usr/bin/env python3
"""Runs Tweedie beside its peers on the same data, and prints time, peak memory and error as Markdown.

It builds this checkout and installs the peers under target/peers: those for Python with pip, and ashr
and mashr with micromamba, mamba or conda unless an Rscript that has them is at hand. limma must be
installed already (Debian's r-bioc-limma, or from Bioconductor).
Run it on a quiet machine, under Linux or macOS.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HOME = ROOT / "target" / "peers"
JOBS = {
    "shared": "1-D, one noise sd, beside KDEpy",
    "by-row": "1-D, se by row, beside ashr and pygmmis",
    "intervals": "1-D, se by row, with intervals and lfsr, beside ashr",
    "ring": "a 2-D ring, beside pygmmis",
    "apogee": "3-D, se by row, real data, beside pygmmis; only with --apogee",
    "patches": "64-D image patches, beside scikit-learn's GaussianMixture",
    "tissues": "effects across 16 tissues, beside mashr",
    "correlated": "8 conditions whose noise is correlated, which nobody is told, beside mashr",
    "estimated-se": "standard errors on 4 degrees of freedom, beside limma followed by ashr",
    "counts": "Poisson counts, beside ashr",
    "exact-kde": "the direct KDE sum in 8-D and 64-D, beside blocked NumPy",
    "matrix": "jobs that are matrix products, beside NumPy's product",
    "kinds": "the command with --df, counts and covariates, beside --se",
    "csv": "the command from CSV to CSV, beside Polars",
    "small": "1,000 rows, beside ashr",
    "threads": "2 threads against 1",
    "scaling": "ten times the rows, for each method in 1, 3 and 16 dimensions",
}
PRIORS = ["sparse", "bimodal", "heavy-tailed"]
R_PACKAGES = {
    "by-row": ["ashr"],
    "intervals": ["ashr"],
    "small": ["ashr"],
    "counts": ["ashr"],
    "estimated-se": ["ashr", "limma"],
    "tissues": ["mashr"],
    "correlated": ["mashr"],
}
ON_CONDA_FORGE = ["ashr", "mashr"]
PEERS = ["KDEpy", "pillow", "pygmmis", "polars", "scikit-learn", "scipy", "threadpoolctl"]

# Where these are set, they pin OpenBLAS to an older kernel, which would slow the peers.
HANDICAPS = ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="jobs:\n" + "\n".join(f"  {job:14}{what}" for job, what in JOBS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="the jobs to run (default: all)")
    parser.add_argument("--quick", action="store_true", help="a smoke test: few rows, one prior")
    parser.add_argument("--prior", choices=PRIORS, help="the only 1-D prior to run (default: all)")
    parser.add_argument("--no-peers", action="store_true", help="time Tweedie alone")
    parser.add_argument(
        "--apogee",
        type=Path,
        metavar="CSV",
        help="APOGEE abundances: a header, then three values and their three standard errors on each line",
    )
    parser.add_argument("--python", metavar="EXE", help="install into and use this Python's environment")
    parser.add_argument("--rscript", metavar="EXE", help="the Rscript in which to look first for the peers")
    parser.add_argument(
        "--no-install", action="store_true", help="build and install nothing: time what is there"
    )
    parser.add_argument(
        "--timeout", type=float, default=180, metavar="S", help="for each contender (default: 180)"
    )
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"no job is named {', '.join(sorted(unknown))}; choose from {', '.join(JOBS)}")
    if "apogee" in options.jobs and not options.apogee:
        parser.error("the apogee job needs --apogee")
    if options.apogee and not options.apogee.is_file():
        parser.error(f"{options.apogee} is not a file")
    options.jobs = options.jobs or [job for job in JOBS if job != "apogee" or options.apogee]
    options.priors = [options.prior] if options.prior else PRIORS[: 1 if options.quick else None]
    options.python = options.python or str(HOME / "venv" / "bin" / "python")
    # Contenders run in a scratch folder.
    if options.rscript:
        options.rscript = os.path.abspath(shutil.which(options.rscript) or options.rscript)
    return options


def call(*command: str | Path) -> None:
    """Standard output is kept for the tables."""
    subprocess.run(command, check=True, stdout=sys.stderr)


def install(options: argparse.Namespace) -> None:
    if Path(options.python).is_relative_to(HOME) and not Path(options.python).exists():
        venv.create(HOME / "venv", with_pip=True)
    call(options.python, "-m", "pip", "install", "--quiet", *PEERS, ROOT)
    if {"csv", "kinds"} & set(options.jobs):
        call("cargo", "build", "--release", "--quiet", "--manifest-path", ROOT / "Cargo.toml")


def rscript_with(package: str, options: argparse.Namespace) -> str:
    own = HOME / "r" / "bin" / "Rscript"
    for rscript in filter(None, map(shutil.which, [options.rscript or own, own, "Rscript"])):
        if subprocess.run([rscript, "-e", f"library({package})"], capture_output=True).returncode == 0:
            return rscript
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if not conda or options.no_install or package not in ON_CONDA_FORGE:
        sys.exit(f"R's {package} is not installed: install it, or name an Rscript that has it with --rscript")
    packages = [f"r-{name}" for name in ON_CONDA_FORGE]
    call(conda, "create", "--yes", "--quiet", "--prefix", HOME / "r", "--channel", "conda-forge", *packages)
    return str(own)


def main() -> None:
    options = arguments()
    for name in HANDICAPS:
        os.environ.pop(name, None)
    if not options.no_install:
        install(options)
    needed = {package for job in options.jobs for package in R_PACKAGES.get(job, []) if not options.no_peers}
    options.rscripts = {package: rscript_with(package, options) for package in sorted(needed)}
    options.scratch, options.command = HOME, ROOT / "target" / "release" / "tweedie"
    HOME.mkdir(parents=True, exist_ok=True)
    jobs = str(Path(__file__).with_name("jobs.py"))
    os.execvp(options.python, [options.python, jobs, json.dumps(vars(options), default=str)])


if __name__ == "__main__":
    main()
