"""Average the weights of models that were all trained on from one of them.

    python benchmarks/average_weights.py OUT MODEL SHARE [MODEL SHARE ...]

The shares are scaled to add up to 1. Calibrate the result again, with `model.fit.network=null`.
"""

import argparse

from laughtorch import Detector


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out")
    parser.add_argument("parts", nargs="+", metavar="MODEL SHARE")
    args = parser.parse_args()
    detectors, shares = map(Detector.load, args.parts[::2]), list(map(float, args.parts[1::2]))
    parts = [(share / sum(shares), one) for share, one in zip(shares, detectors, strict=True)]
    result = parts[0][1]
    result.load_state_dict(
        {
            name: sum(share * one.state_dict()[name] for share, one in parts)
            for name in result.state_dict()
        }
    )
    result.save(args.out)


if __name__ == "__main__":
    main()
