"""The command line: arguments in, one call to the public interface."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import glmreport as gr

EXAMPLES = """examples:
  glmreport "heart ~ treat + anx" heart.csv                  print the summary
  glmreport "heart ~ treat + anx" heart.csv -o heart.pdf     write the report (.html, .pdf, .docx)
  glmreport "y ~ a" "y ~ a + b" data.xlsx -o models.html     compare models
  glmreport --roc "ill ~ t4" t4.csv --direction lower        judge a test, with no model
  glmreport "heart ~ treat + anx" heart.csv --save m.json    save the model, without its rows
  glmreport --model m.json new.csv -o scores.csv             score new rows; or .parquet
  glmreport --model m.json new.csv -o validation.pdf         validate it on new rows
  glmreport sample-size --parameters 24 --prevalence 0.17 --auc 0.75
"""
MANY = {"action": "append"}
# Each option is passed on, under its own name, to the call that its group is for.
OPTIONS: dict[str, dict[str, dict[str, Any]]] = {
    "model": {
        "family": {"help": "binomial (default), poisson, gaussian, ordinal, multinomial..."},
        "link": {"help": "logit (default), probit, cloglog, log..."},
        "event": {"help": "the outcome value to model, where that is not 1, true or yes"},
        "order": {"help": "an outcome's levels, with commas: the lowest or the reference first"},
        "zero_inflation": {"help": "the predictors of excess zeros, such as '~ age' or '~ .'"},
        "hurdle": {"help": "the predictors of a count above zero, likewise"},
        "weights": {"help": "the column of prior weights"},
        "freq": {"help": "the column that counts identical rows"},
        "sampling_weights": {"help": "the column of survey or inverse-probability weights"},
        "offset": {"help": "a column or an expression, such as log(years)"},
        "subset": {"help": "a condition that picks the rows to fit, such as 'age >= 65'"},
        "cluster": {"help": "the column of clusters, for clustered standard errors"},
        "survey_strata": {"help": "the column of a survey's strata"},
        "cov": {"help": "HC0 to HC3, for robust standard errors"},
        "method": {"help": "ml (default) or firth"},
        "quadrature": {"type": int, "help": "nodes for a random effect; 1 is Laplace's method"},
        "missing": {"help": "drop (default), raise or impute"},
    },
    "model building": {
        "imputations": {"type": int, "help": "how many (default: 20 or more)"},
        "auxiliary": {**MANY, "help": "a further column to impute from; repeatable"},
        "iterations": {"type": int, "help": "before each imputation (default: until settled)"},
        "imputation_seed": {"type": int, "help": "default 0"},
        "completed": {**MANY, "metavar": "FILE", "help": "another imputation of DATA; repeatable"},
        "penalty": {"help": "lasso, ridge or elastic_net"},
        "mix": {"type": float, "help": "the elastic net's share of lasso (default 0.5)"},
        "strength": {"type": float, "help": "the penalty's (default: tuned)"},
        "rule": {"help": "min (default) or 1se: how the strength is tuned"},
        "select": {"help": "backward"},
        "criterion": {"help": "for selection: aic (default), bic or a p-value"},
        "always": {**MANY, "help": "a term that is not penalised or removed; repeatable"},
        "shrink": {"action": "store_const", "const": True, "help": "by the bootstrap's factor"},
    },
    "scores": {
        "type": {"help": "response (default), link or terms"},
        "interval": {"action": "store_const", "const": True, "help": "add 95%% intervals"},
        "unseen": {"help": "raise (default), or missing to score the rows around a new level"},
        "random": {"help": "known, average or zero: a mixed model's random effects"},
    },
    "saving": {
        "groups": {"action": "store_const", "const": True, "help": "with a mixed model's groups"},
        "allow_rare": {"action": "store_const", "const": True, "help": "levels of one row too"},
    },
    "diagnostic test": {
        "direction": {"help": "higher (default) or lower: which values point to the event"},
        "by": {"help": "the column of groups, each of which gets a curve"},
    },
    "report": {
        "purpose": {"help": "predict, for TRIPOD+AI's items; explain follows from --exposure"},
        "exposure": {"help": "the column whose effect the report is about"},
        "subgroups": {**MANY, "help": "a column, or a condition such as 'age > 65'; repeatable"},
        "names": {**MANY, "help": "a name for each model, in order; repeatable"},
        "subjects": {"help": "what is counted, such as patients (default: observations)"},
        "value_labels": {**MANY, "metavar": "COLUMN:VALUE=TEXT", "help": "repeatable"},
        "per": {**MANY, "metavar": "COLUMN=STEP", "help": "a number or sd; repeatable"},
        "level": {"type": float, "help": "of the intervals (default 0.95)"},
        "intervals": {"help": "wald or profile"},
        "thresholds": {
            "type": lambda text: [float(each) for each in text.split(",")],
            "help": "of the decision curve, with commas; two give a range",
        },
        "title": {},
        "author": {},
        "labels": {**MANY, "metavar": "COLUMN=TEXT", "help": "a variable's label; repeatable"},
        "units": {**MANY, "metavar": "COLUMN=TEXT", "help": "a variable's unit; repeatable"},
        "sections": {"type": lambda text: text.split(","), "help": "only these, with commas"},
        "scale": {"help": "the grade scale: academic (default) or descriptive"},
        "cutoff": {"type": float, "help": "for the confusion matrix (default: the event rate)"},
        "prevalence": {"type": float, "help": "the population's, for a case-control sample"},
        "paper": {"help": "A4 (default) or Letter"},
        "figures": {"metavar": "FOLDER", "help": "also write each figure and table there"},
        "templates": {"help": "a folder of templates and CSS that override ours"},
        "seed": {"type": int, "help": "for resampling (default 0)"},
    },
    "data file": {
        "sheet": {"help": "a workbook's sheet"},
        "encoding": {"help": "any other than UTF-8, UTF-16 and Windows-1252"},
        "separator": {"help": "the character between cells, or tab"},
        "header": {"type": int, "help": "the row of column names, from 1"},
        "decimal": {"help": "the decimal mark: . or ,"},
        "dates": {"help": "dmy, mdy or ymd"},
        "na": {**MANY, "help": "a value that means missing, or COLUMN=VALUE; repeatable"},
        "keep": {**MANY, "help": "a value such as None that is a real level; repeatable"},
        "text": {**MANY, "help": "a column to take as text; repeatable"},
        "numeric": {**MANY, "help": "a column to take as numbers; repeatable"},
        "ignore_case": {**MANY, "help": "a column in which Male and male are one; repeatable"},
        "summary_rows": {"help": "drop or keep: rows that may be totals or means of the others"},
        "duplicates": {"help": "number: rename two columns x to x_1 and x_2"},
    },
}
SHARED_WITH_ROC = ("event", "freq")
TEXTS = {"labels", "units"}  # which a report shows, and a saved model keeps


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise gr.GlmReportError(f"{message}. See glmreport --help.")


def main(arguments: Sequence[str] | None = None) -> int:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
        try:
            arguments = list(sys.argv[1:] if arguments is None else arguments)
            if arguments[:1] == ["sample-size"]:
                _print_sample_size(arguments[1:])
            else:
                _run(_parser().parse_intermixed_args(arguments))
            sys.stdout.flush()
        except BrokenPipeError:  # as after `| head`; Python would complain again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except SystemExit:  # after --help, which need not wait for the next clause's import
            raise
        except (gr.GlmReportError, OSError) as error:
            _say(f"error: {error}")
            return 2
        except KeyboardInterrupt:
            return 130
    return 0


def _say(message: str) -> None:
    from glmreport.terminal import printable

    print("glmreport:", *map(printable, message.split()), file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="glmreport",
        usage="glmreport FORMULA [FORMULA ...] DATA [-o REPORT] [--save MODEL] [options]\n"
        "       glmreport --model MODEL [DATA] [-o FILE] [options]",
        description="Fit a generalised linear model, and print its summary or write its report.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="FORMULA DATA",
        help="several formulas are compared. The data are a CSV, Excel, Parquet, Stata, SPSS or "
        "SAS file, or a folder of Parquet files",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="the report, or a model's scores")
    parser.add_argument("--save", metavar="MODEL", help="the .json file to save the model in")
    parser.add_argument("--model", metavar="MODEL", help="a saved model, in place of a formula")
    parser.add_argument("--recalibrate", metavar="STEP", help="intercept, slope or refit")
    parser.add_argument("--roc", action="store_true", help="judge the scores as diagnostic tests")
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="the Dask cluster that is to read the folder"
    )
    parser.add_argument("--version", action="version", version=f"glmreport {gr.__version__}")
    for title, options in OPTIONS.items():
        group = parser.add_argument_group(title)
        for name, settings in options.items():
            group.add_argument(_flag(name), **{"metavar": "X", **settings})
    return parser


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _run(args: argparse.Namespace) -> None:
    given = {
        group: {name: value for name in options if (value := getattr(args, name)) is not None}
        for group, options in OPTIONS.items()
    }
    report, saving = given["report"], given["saving"]
    for name in TEXTS & report.keys():
        report[name] = dict(_pair(name, entry) for entry in report[name])
    if "per" in report:
        report["per"] = {n: _number_or_text(s) for n, s in (_pair("per", e) for e in report["per"])}
    if "value_labels" in report:
        report["value_labels"] = _value_labels(report["value_labels"])
    if args.save is None:
        _refuse(list(saving), "needs --save")
    else:
        saving |= {name: report[name] for name in TEXTS & report.keys()}
    if args.output is None:
        _refuse([name for name in report if name not in saving], "shapes a report, so it needs -o")
    (_fit if args.model is None else _apply)(args, given)


def _fit(args: argparse.Namespace, given: Mapping[str, dict[str, Any]]) -> None:
    if len(args.inputs) < 2:
        raise gr.GlmReportError("the following arguments are required: FORMULA, DATA. See --help.")
    *formulas, path = args.inputs
    model, test = given["model"] | given["model building"], given["diagnostic test"]
    _refuse([*given["scores"], *(["recalibrate"] if args.recalibrate else [])], "needs --model")
    if args.roc:
        _refuse([name for name in model if name not in SHARED_WITH_ROC], "does not go with --roc")
    else:
        _refuse(list(test), "needs --roc")
    if args.save is not None and (args.roc or len(formulas) > 1):
        raise gr.GlmReportError("--save takes one model. Give one formula, without --roc.")
    if "order" in model:
        import csv

        model["order"] = [level.strip() for level in next(csv.reader([model["order"]]))]
    if given["model building"]:
        model = _with_steps(model)
    if "~" in path and "~" not in formulas[0]:
        raise gr.GlmReportError('The formula comes first, as in: glmreport "y ~ x" data.csv')

    with _cluster(args.scheduler, path):
        files = [path, *model.pop("completed", ())]
        frames = [gr.read(file, **given["data file"]) for file in files]
        data = frames if len(frames) > 1 else frames[0]
        analyse: Any = gr.roc if args.roc else gr.glm
        results = [analyse(formula, data, **model, **test) for formula in formulas]
        if args.output is not None:
            _write(gr.report, *results, to=args.output, **given["report"])
        elif len(results) > 1 and not args.roc:
            print(*results, gr.compare(*results), sep="\n\n\n")
        else:
            print(*results, sep="\n\n\n")
        if args.save is not None:
            _write(results[0].save, args.save, **given["saving"])


def _apply(args: argparse.Namespace, given: Mapping[str, dict[str, Any]]) -> None:
    """Print, score, validate or recalibrate a saved model."""
    from glmreport.portable import scores

    of_fits = [*given["model"], *given["model building"], *given["diagnostic test"]]
    _refuse([*of_fits, *(["roc"] if args.roc else [])], "does not go with --model")
    is_scoring = Path(args.output or "").suffix.lower() in scores.SUFFIXES
    if is_scoring:
        _refuse(list(given["report"]), "shapes a report, and not a file of scores")
    else:
        _refuse(list(given["scores"]), "shapes scores, so it needs -o with .csv or .parquet")
    if (args.recalibrate is None) != (args.save is None) or (args.recalibrate and args.output):
        raise gr.GlmReportError("With --model, --recalibrate and --save go together, without -o.")
    if len(args.inputs) > 1 or (not args.inputs and (args.output or args.recalibrate)):
        raise gr.GlmReportError("--model takes one file of new data, and no formula.")
    model = gr.load(args.model)
    if not args.inputs:
        print(model)
        return
    (path,) = args.inputs
    with _cluster(args.scheduler, path):
        if is_scoring:
            predict = partial(model.predict, **given["scores"])
            _write(scores.write_scores, predict, path, given["data file"], args.output)
            return
        data = gr.read(path, **given["data file"]) if given["data file"] else path
        if args.output is not None:
            _write(model.report, args.output, data, **given["report"])
        elif args.recalibrate:
            print(updated := model.recalibrate(data, args.recalibrate))
            _write(updated.save, args.save, **given["saving"])
        else:
            print(model.validate(data))


def _write(call: Callable[..., Path], *arguments: object, **options: object) -> None:
    from glmreport.terminal import printable

    with redirect_stdout(io.StringIO()):  # without Pango, WeasyPrint prints a banner
        path = call(*arguments, **options)
    print(printable(f"Wrote {path}"))


def _with_steps(options: dict[str, Any]) -> dict[str, Any]:
    """The options of `glm`, with the details of each step gathered into its object."""
    from glmreport.errors import check_choice
    from glmreport.procedures.options import MIXES

    def details(*names: str) -> dict[str, Any]:
        return {name: options.pop(name) for name in names if name in options}

    renamed = {"imputations": "m", "imputation_seed": "seed"}
    if of_imputation := details(*renamed, "auxiliary", "iterations"):
        if options.get("missing") != "impute":
            _refuse(list(of_imputation), "needs --missing impute")
        options["missing"] = gr.Impute(**{renamed.get(k, k): v for k, v in of_imputation.items()})
    if "penalty" in options:
        check_choice("penalty", options["penalty"], MIXES)
        if "mix" in options and options["penalty"] != "elastic_net":
            raise gr.GlmReportError("--mix needs --penalty elastic_net.")
        options.setdefault("mix", MIXES[options["penalty"]])
        options["penalty"] = gr.Penalty(**details("mix", "strength", "rule", "always"))
    if "select" in options:
        check_choice("select", options["select"], ("backward",))
        if "criterion" in options:
            options["criterion"] = _number_or_text(options["criterion"])
        options["select"] = gr.Select(**details("criterion", "always"))
    _refuse(list(details("mix", "strength", "rule")), "needs --penalty")
    _refuse(list(details("criterion")), "needs --select")
    _refuse(list(details("always")), "needs --penalty or --select")
    return options


def _print_sample_size(arguments: Sequence[str]) -> None:
    parser = _Parser(
        prog="glmreport sample-size",
        description="The observations needed to develop a risk model.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("--parameters", type=int, required=True, help="candidate coefficients")
    parser.add_argument("--prevalence", type=float, required=True, help="the share with the event")
    parser.add_argument("--auc", type=float, help="expected on new data")
    parser.add_argument("--cox-snell", type=float, help="the expected R2, in place of --auc")
    parser.add_argument("--shrinkage", type=float, help="the least calibration slope (default 0.9)")
    parser.add_argument("--margin", type=float, help="of error in the overall risk (default 0.05)")
    print(gr.sample_size(**vars(parser.parse_args(arguments))))


def _cluster(address: str | None, data: str) -> AbstractContextManager[object]:
    """While it is open, Dask sends its work to the scheduler. Without one it uses threads."""
    if address is None:
        return nullcontext()
    from glmreport.data.partitions import import_dask, is_partitioned

    if not is_partitioned(data):
        raise gr.GlmReportError(
            f"--scheduler needs a folder of Parquet files, which {data} is not."
        )
    distributed = import_dask("distributed", "--scheduler")
    try:
        client: AbstractContextManager[object] = distributed.Client(address)
    except (OSError, ValueError) as error:
        raise gr.GlmReportError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that it printed "
            "when it started, as in tcp://HOST:8786."
        ) from None
    return client


def _refuse(names: Sequence[str], reason: str) -> None:
    if names:
        raise gr.GlmReportError(f"{_flag(names[0])} {reason}.")


def _pair(name: str, entry: str) -> tuple[str, str]:
    column, equals, text = entry.partition("=")
    if not equals:
        raise gr.GlmReportError(
            f'{_flag(name)} takes COLUMN=TEXT, such as "age=Age", not {entry!r}.'
        )
    return column.strip(), text.strip()


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _value_labels(entries: Sequence[str]) -> dict[str, dict[str, str]]:
    labels: dict[str, dict[str, str]] = {}
    for entry in entries:
        key, equals, text = entry.partition("=")
        column, colon, value = key.partition(":")
        if not (colon and equals):
            raise gr.GlmReportError(
                f'--value-labels takes COLUMN:VALUE=TEXT, such as "arm:0=placebo", not {entry!r}.'
            )
        labels.setdefault(column.strip(), {})[value.strip()] = text.strip()
    return labels
