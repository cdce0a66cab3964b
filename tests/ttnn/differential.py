"""Compares the rules with TTNN on drawn calls:  mock_card.py CARD differential.py CARD [--draws N]

It fails if TTNN refuses a call that we call legal, puts its result elsewhere, or needs more L1 for it than we planned.
With --values, under simulated_card.py, it fails if the kernels' values or tile padding are not the imitation's.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "backend/ttnn/python"))

from ask_kernels import KernelAsker  # noqa: E402
from ask_ttnn import JUDGE, Answer, Asker, Question, ask_all  # noqa: E402
from drawn_calls import draw, family_of  # noqa: E402

MOST_SIMULATED_ELEMENTS = 1 << 22


def judge(card: str, seeds: list[int], large: bool) -> list[Question]:
    calls = [draw(card, seed, large) for seed in seeds]
    modules = "".join(f"{call.text(card)}\n" for call in calls)
    lines = subprocess.check_output([JUDGE], input=modules, text=True).splitlines()
    return [
        {**json.loads(line), "seed": seed, "call": call, "text": call.text(card)}
        for seed, call, line in zip(seeds, calls, lines, strict=True)
    ]


def can_be_simulated(question: Question) -> bool:
    tensors = question["call"].operands + question["call"].results
    elements = sum(1024 * math.prod(x.extent()) for x in tensors if x and x.place != "host")
    return not question["broken_rule"] and elements <= MOST_SIMULATED_ELEMENTS


def has_all_l1(question: Question) -> bool:
    """Such a call may use L1 as it likes."""
    tensors = question["operands"] + question["results"]
    return question["spare"] == 0 and not any(tensor and tensor["address"] for tensor in tensors)


def disagreement(question: Question, answer: Answer) -> str:
    if answer.refusal:
        return answer.refusal
    if answer.scratch > question["scratch"]:
        return f"it needs {answer.scratch} bytes of scratch, not {question['scratch']}"
    if answer.temporaries > question["temporaries"] and not has_all_l1(question):
        return f"it needs {answer.temporaries} bytes of temporaries, not {question['temporaries']}"
    return ""


class Tally:
    def __init__(self) -> None:
        self.legal = self.disagreements = 0
        self.refused: Counter[str] = Counter()  # by rule
        self.only_we_refuse: Counter[str] = Counter()
        self.excess: defaultdict[str, list[int]] = defaultdict(list)  # of scratch and temporaries, by family
        self.errors: defaultdict[str, list[float]] = defaultdict(list)  # by op and config

    def add(self, question: Question, answer: Answer) -> None:
        if rule := question["broken_rule"]:
            self.refused[rule] += 1
            self.only_we_refuse[rule] += not answer.refusal
            return
        self.legal += 1
        self.errors[f"{question['call'].op} {question['call'].config}"].append(answer.error)
        if fault := disagreement(question, answer):
            self.disagreements += 1
            print(f"Seed {question['seed']} is legal for us, but TTNN: {fault}\n{question['text']}", flush=True)
        elif not has_all_l1(question):
            excess = question["scratch"] + question["temporaries"] - answer.scratch - answer.temporaries
            self.excess[family_of(question["seed"]).__name__].append(excess)

    def report_values(self) -> None:
        print("The kernels' relative distance from the imitation: median, most")
        for kind, errors in sorted(self.errors.items()):
            print(f"{statistics.median(errors):7.4f} {max(errors):7.4f}  {kind.strip()}, {len(errors)} calls")
        print(f"{self.legal} calls, on {self.disagreements} of which the kernels disagree")

    def report(self) -> None:
        print("KiB of L1 that we plan beyond TTNN's need: median, most")
        for family, excess in sorted(self.excess.items()):
            print(f"{statistics.median(excess) / 1024:7.1f} {max(excess) / 1024:7.1f}  {family}, {len(excess)} calls")
        print("Refused calls that TTNN launches, by rule")
        for rule, count in (+self.only_we_refuse).most_common():
            print(f"{count:4} of {self.refused[rule]:4}  {rule}")
        draws, stricter = self.legal + self.refused.total(), self.only_we_refuse.total()
        print(f"{draws} calls: {self.legal} legal, on {self.disagreements} of which TTNN disagrees; ", end="")
        print(f"{self.refused.total()} refused, of which TTNN launches {stricter} ({stricter / draws:.1%} of all)")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("card")
    parser.add_argument("--draws", type=int, default=120)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--family", nargs="+", help="skip the seeds of other families of calls")
    parser.add_argument("--large", action="store_true", help="draw the sizes of real models")
    parser.add_argument("--values", action="store_true", help="compare what the kernels compute")
    args = parser.parse_args()
    seeds = range(args.first, args.first + args.draws)
    chosen = [seed for seed in seeds if not args.family or family_of(seed).__name__ in args.family]
    # A spoilt call may not even have a type.
    questions = [question for question in judge(args.card, chosen, args.large) if "malformed" not in question]
    asked = list(filter(can_be_simulated, questions)) if args.values else questions
    tally = Tally()
    for question, answer in zip(asked, ask_all(KernelAsker if args.values else Asker, asked), strict=True):
        tally.add(question, answer)
    tally.report_values() if args.values else tally.report()
    return int(tally.disagreements > 0 or len(questions) < 0.9 * len(chosen))


if __name__ == "__main__":
    sys.exit(main())
