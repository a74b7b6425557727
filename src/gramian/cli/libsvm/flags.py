"""LIBSVM's way with options: each is a dash and a letter, they come before the files, and `-h` is no cry for help."""

import math
import sys
from typing import NoReturn


def parse_flags(words: list[str], counts: dict[str, int], usage: str) -> tuple[dict[str, list[str]], list[str]]:
    """Each flag's values, and the words that are left. `counts` says how many values each letter takes."""
    flags, words = {}, list(words)
    while words and words[0].startswith("-"):
        flag = words.pop(0)[1:]
        if flag == "-help":
            exit_with_usage(usage, code=0)
        if flag[:1] not in counts or (len(flag) > 1) != (flag[0] == "w"):
            exit_with_usage(usage, f"Unknown option: -{flag}")
        if len(words) < (count := counts[flag[0]]):
            exit_with_usage(usage)
        flags[flag], words = words[:count], words[count:]
    return flags, words


def number(flag: str, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise ValueError(f"-{flag} needs a number, not {text!r}.")
    return value


def exit_with_usage(usage: str, complaint: str = "", code: int = 1) -> NoReturn:
    if complaint:
        print(complaint, file=sys.stderr)
    print(usage, end="")
    sys.exit(code)
