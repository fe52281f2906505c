"""The option `--device` of the comparisons that use libtorch."""

import argparse

import torch


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=["cpu", "cuda", "libtorch"],
        default="cpu",
        help="libtorch runs our code for cuda on the CPU",
    )


def select_torch_device(device: str) -> torch.device:
    """The device on which PyTorch runs."""
    return torch.device("cuda" if device == "cuda" else "cpu")


def synchronise_device(device: torch.device) -> None:
    """Waits until the device has finished all queued work."""
    if device.type == "cuda":
        torch.cuda.synchronize()
