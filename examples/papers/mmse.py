"""The MMSE row of Lin and Zhou's Table II: a cognitive score at later visits, from 2% of the rows.

ADNI is not public, so without --table this runs on a synthetic stand-in. Its errors cannot be
compared with the published ones.
"""

from . import adni, synthetic
from .command import Options, parser
from .protocol import authors_split
from .table_two import print_table_two

# RR, MTL-L, MTL-L21, MTRL, and kMTRL-5 to kMTRL-20.
PUBLISHED = {"2%": [0.9503, 0.9319, 0.9314, 0.9106, 0.9113, 0.9058, 0.9058, 0.9058]}


def main(options: Options) -> None:
    source, data = adni.load(options, lambda: synthetic.visits(options.size(300, quick=4)))
    splits = {"2%": [authors_split(data, 0.02, 0.88, seed) for seed in options.seeds]}
    print_table_two(source, splits, PUBLISHED, 5, options.size(20, quick=5), options)


if __name__ == "__main__":
    main(adni.with_table_options(parser(__doc__, splits=5)).parse_args(namespace=Options()))
