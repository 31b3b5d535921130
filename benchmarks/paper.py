"""The β-Intact-VAE paper's experiments: its simulation, its latent recovery and its Table 1."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch

from benchmarks import simulations
from benchmarks.cases import Case, load_cases
from intact_models import IntactVAE, Study
from intact_models.vae.ensemble.propensity import Assignment
from intact_models.vae.model.design import Design
from intact_models.vae.options import VAEOptions
from intact_models.vae.paper_preset import train_members
from intact_models.vae.training_data import TrainingData

OVERLAPS, LATENT_SIZES, BETAS = (0, 11, 22), (1, 3, 5), (1.0, 3.0)
PUBLISHED = {
    0.0: (0.177, 0.843),
    1.0: (0.196, 1.979),
    0.2: (0.177, 1.116),
    0.1: (0.167, 0.777),
    0.05: (0.177, 0.894),
    0.01: (0.179, 0.841),
}
"""Table 1's ATE error and √PEHE, by the weight of unconditional balance."""


class PaperModel:
    """One network, as in the paper. The preset is the same for each of several folds."""

    def __init__(self, case: Case, beta: float, **options) -> None:
        study = Study.build(*case.training)
        design = Design.build(study)
        x = design.columns(study.covariates)
        assignment = Assignment.fit(study, x, design, seed=0)
        data = TrainingData.build(study, x, design, study.folds(5, 0), assignment, seed=0)
        settings = VAEOptions(preset="paper", **options)
        self.members, _ = train_members(
            data, np.zeros(1, int), data.weights[None], settings, beta, 0
        )
        self.x = design.columns(study.schema.encode_columns(case.sample.covariates).values)
        self.factual = case.sample.treatment.astype(int), case.sample.outcome
        self.held_out = case.held_out

    def cate(self) -> np.ndarray:
        """From the posterior for training rows, and from the prior for the others."""
        seen = self.members.posterior_outcomes(self.x, self.members.rows(self.x, *self.factual))[0]
        mu0, mu1 = np.where(self.held_out, self.members.prior_outcomes(self.x)[0], seen)
        return mu1 - mu0

    @torch.inference_mode()
    def latent(self) -> np.ndarray:
        return (
            self.members.network.posterior(self.members.rows(self.x, *self.factual))
            .mean[0, 0]
            .numpy()
        )


def simulated(seed: int, latent_size: int, omega: float) -> tuple[Case, np.ndarray]:
    sample, latent = simulations.vae_paper(seed, latent_size, omega)
    return Case("vae_paper", seed, sample, np.arange(len(latent)) >= 1000), latent


def error(case: Case, cate: np.ndarray, rows: np.ndarray) -> float:
    return float(np.sqrt(np.mean((cate - case.sample.mu1 + case.sample.mu0)[rows] ** 2)))


def sweep(args: argparse.Namespace) -> None:
    """Held-out √PEHE over overlap and over dim(W), the other being at its lowest."""
    errors = {}
    for setting in sorted({(1, omega) for omega in OVERLAPS} | {(w, 0) for w in LATENT_SIZES}):
        cases = [simulated(seed, *setting)[0] for seed in range(args.replications)]
        for preset, beta in [(preset, beta) for preset in ("paper", "default") for beta in BETAS]:
            runs = errors.setdefault(f"{preset}, β = {beta:g}", {}).setdefault(setting, [])
            for case in cases:
                if preset == "paper":
                    cate = PaperModel(case, beta, latent_size=1).cate()
                else:
                    cate = (
                        IntactVAE(beta=beta)
                        .fit(*case.training)
                        .predict(case.sample.covariates)
                        .cate
                    )
                runs.append(error(case, cate, case.held_out))
            print(f"dim(W), ω = {setting}  {preset} β = {beta:g}: {np.mean(runs):.3f}", flush=True)
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    panels = (
        (left, "ω (larger means less overlap)", {omega: (1, omega) for omega in OVERLAPS}),
        (right, "dim(W)", {size: (size, 0) for size in LATENT_SIZES}),
    )
    for axes, label, settings in panels:
        for name, by_setting in errors.items():
            runs = np.array([by_setting[setting] for setting in settings.values()])
            spread = runs.std(1, ddof=1) / np.sqrt(runs.shape[1])
            style = "o-" if name.startswith("default") else "s--"
            axes.errorbar(list(settings), runs.mean(1), spread, fmt=style, capsize=3, label=name)
        axes.set(xlabel=label, xticks=list(settings))
    left.set(ylabel="Held-out √PEHE", ylim=(0, None))
    left.legend(frameon=False)
    figure.savefig(args.images / "paper-simulation.png", dpi=110)


def recovery(args: argparse.Namespace) -> None:
    """The posterior mean against the true W. One line should fit both arms."""
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    for axes, treatment_prior in zip(panels, (False, True), strict=True):
        title, fits = "Prior p(z|x,t)" if treatment_prior else "Prior p(z|x)", []
        for seed in range(args.replications):
            case, w = simulated(seed, 1, OVERLAPS[1])
            z = PaperModel(case, 1.0, latent_size=1, treatment_prior=treatment_prior).latent()
            residuals = z - np.polyval(np.polyfit(w[:, 0], z, 1), w[:, 0])
            shift = np.polyfit(case.sample.treatment, residuals, 1)[0]
            fits.append([1 - residuals.var() / z.var(), abs(shift) / z.std()])
            for arm, name in enumerate(("Control", "Treated") if seed == 0 else ()):
                rows = case.sample.treatment == arm
                axes.scatter(w[rows, 0], z[rows], s=5, alpha=0.5, label=name)
        shares, shifts = np.round(fits, 2).T
        print(f"{title}: R² of one line {shares}; the arms' gap in deviations of z {shifts}")
        axes.set(title=title, xlabel="True W", ylabel="Recovered z")
    panels[0].legend(frameon=False, markerscale=3)
    figure.savefig(args.images / "paper-recovery.png", dpi=110)


def table(args: argparse.Namespace) -> None:
    cases = list(load_cases(["ihdp"], args.data, args.replications))
    print("balance  ATE error  √PEHE seen  √PEHE held out  published")
    for balance in args.balance:
        runs = []
        for case in cases:
            cate, seen = PaperModel(case, 1.0, balance=balance).cate(), ~case.held_out
            bias = abs((cate - case.sample.mu1 + case.sample.mu0)[seen].mean())
            runs.append([bias, error(case, cate, seen), error(case, cate, ~seen)])
        print(balance, np.mean(runs, 0).round(3), PUBLISHED.get(balance), flush=True)


def main() -> None:
    experiments = {run.__name__: run for run in (sweep, recovery, table)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("--replications", type=int, default=10)
    parser.add_argument("--balance", type=float, nargs="+", default=list(PUBLISHED))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--images", type=Path, default=Path("docs/images"))
    args = parser.parse_args()
    experiments[args.experiment](args)


if __name__ == "__main__":
    main()
