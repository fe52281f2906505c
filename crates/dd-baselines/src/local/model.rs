//! A local network as a forecaster.

use gmls_nn::TensorGpu;
use ndarray::{Array2, Array3, IxDyn};
use sciml_train::{
    collect_variables, run_single_threaded,
    tch::{self, Device},
    to_array, to_tensor,
};

use super::{LocalNetwork, features::Units, fitted::FittedNetwork, training::PushforwardOptions};
use crate::{
    Error, Examples, Forecaster, HISTORY, Motion, Recent, Result, Saved, TrainingBudget,
    error::require, forecast::forecaster::roll_out_on_host,
};

/// The fraction of the budget that is spent on comparing the candidates, if there are several.
const TRIAL_FRACTION: f64 = 0.25;

/// Any [`LocalNetwork`] as a forecaster, with its features, normalisation, training noise, walls
/// and semi-implicit Euler step.
pub struct Local<N: LocalNetwork> {
    /// The network's options.
    pub network: N,
    /// Its batch counts frames; 3,000 steps of one frame by default.
    pub budget: TrainingBudget,
    /// The training noise on the newest velocity, as a fraction of the accelerations' standard
    /// deviation; 0.1 by default.
    pub noise: f64,
    /// The maximum length of a training rollout, in which the network continues from its own
    /// forecasts; 8 by default.
    pub unroll: usize,
    /// The number of the [`HISTORY`] velocities that the network reads; 2 by default. More
    /// velocities average out noise, but make a rollout amplify its own errors.
    pub history: usize,
    /// With a CUDA device, [`fit`](Forecaster::fit) trains on it, and the model then rolls out there.
    /// It is not saved.
    pub device: Option<Device>,
    gpu: Option<TensorGpu>,
    trials: Vec<(N, f64)>,
    fitted: Option<FittedNetwork<N>>,
}

impl<N: LocalNetwork + Default> Default for Local<N> {
    fn default() -> Self {
        Self::new(N::default())
    }
}

impl<N: LocalNetwork> Local<N> {
    /// An unfitted model.
    pub fn new(network: N) -> Self {
        Self {
            network,
            budget: TrainingBudget::new(3000, 1, 3e-3),
            noise: 0.1,
            unroll: 8,
            history: 2,
            device: None,
            gpu: None,
            trials: vec![],
            fitted: None,
        }
    }

    /// The candidate that was trained.
    pub fn get_selected_candidate(&self) -> Option<&N> {
        self.fitted.as_ref().map(|fitted| &fitted.network)
    }

    /// Each candidate that was tried, with its mean squared error in rollouts on the tuning runs.
    pub fn get_trials(&self) -> &[(N, f64)] {
        &self.trials
    }

    /// Moves the model to a GPU, or with `None` to the CPU, for all further training and forecasts.
    ///
    /// # Errors
    /// If the GPU's memory is exhausted.
    pub fn set_gpu(&mut self, gpu: Option<TensorGpu>) -> Result<()> {
        if let Some(fitted) = &mut self.fitted {
            let mut moved =
                FittedNetwork::new(fitted.network.clone(), fitted.units.clone(), 0, gpu.clone())?;
            moved.store.copy(&fitted.store)?;
            *fitted = moved;
        }
        (self.device, self.gpu) = (None, gpu);
        Ok(())
    }

    fn get_fitted(&self) -> Result<&FittedNetwork<N>> {
        self.fitted.as_ref().ok_or(Error::NotFitted(N::NAME))
    }
}

impl<N: LocalNetwork> Forecaster for Local<N> {
    fn name(&self) -> &'static str {
        N::NAME
    }

    fn fit(&mut self, training: &[Motion], tuning: &[Motion]) -> Result<()> {
        require(self.noise >= 0.0 && self.noise.is_finite(), "the noise", self.noise, "0 or more")?;
        require(
            (1..=1000).contains(&self.unroll),
            "the unroll",
            self.unroll,
            "from 1 to 1000 steps",
        )?;
        require(
            (1..=HISTORY).contains(&self.history),
            "the history",
            self.history,
            format_args!("from 1 to {HISTORY}"),
        )?;
        let (training, tuning) =
            (Examples::for_training(training, false)?, Examples::new(tuning, false)?);
        let (units, candidates) =
            (Units::from_examples(&training, self.history)?, self.network.list_candidates());
        require(!candidates.is_empty(), "the number of candidates", 0, "at least 1")?;
        let gpu = match self.device.or(self.network.get_device()) {
            Some(device @ Device::Cuda(_)) => Some(TensorGpu::open(device)?),
            _ => self.gpu.clone(),
        };
        let train_candidate = |network: &N, fraction: f64| -> Result<_> {
            let mut model =
                FittedNetwork::new(network.clone(), units.clone(), self.budget.seed, gpu.clone())?;
            let budget = self.budget.scale_length(fraction);
            let options =
                PushforwardOptions { budget, noise: self.noise, max_rollout_steps: self.unroll };
            let mut run = || model.train_weights(&options, &training, &tuning);
            let score = if N::USES_TORCH_THREADS { run() } else { run_single_threaded(run) }?;
            Ok((model, score))
        };
        let (mut trials, mut remaining_fraction) = (Vec::new(), 1.0);
        for network in candidates.iter().filter(|_| candidates.len() > 1 && !tuning.is_empty()) {
            let fraction = TRIAL_FRACTION / candidates.len() as f64;
            trials.extend(
                train_candidate(network, fraction)?.1.map(|score| (network.clone(), score)),
            );
            remaining_fraction -= fraction;
        }
        let best = trials.iter().min_by(|a, b| a.1.total_cmp(&b.1));
        let (model, _) = train_candidate(
            best.map_or(&candidates[0], |(network, _)| network),
            remaining_fraction,
        )?;
        (self.trials, self.fitted) = (trials, Some(model));
        Ok(())
    }

    fn advance(&self, recent: &Recent) -> Result<Array2<f64>> {
        self.get_fitted()?.predict_displacements(recent)
    }

    fn roll_out(&self, motion: &Motion, frame: usize, steps: usize) -> Result<Array3<f64>> {
        match &self.fitted {
            Some(model @ FittedNetwork { gpu: Some(gpu), .. }) => {
                tch::no_grad(|| model.roll_out_on_gpu(gpu, motion, frame, steps))
            }
            _ => roll_out_on_host(self, motion, frame, steps),
        }
    }

    fn to_saved(&self) -> Result<Saved> {
        let model = self.get_fitted()?;
        let mut saved = Saved::new(
            N::NAME,
            &(&model.network, &model.units, &self.budget, self.noise, self.unroll),
        )?;
        for (name, tensor) in collect_variables(&model.store) {
            saved = saved.with_array(&name, to_array::<f64, IxDyn>(&tensor)?.view());
        }
        Ok(saved)
    }

    fn from_saved(saved: &Saved) -> Result<Self> {
        let (network, units, budget, noise, unroll): (N, Units, TrainingBudget, f64, usize) =
            saved.description(N::NAME)?;
        let history = units.history;
        let model = FittedNetwork::new(network.clone(), units, budget.seed, None)?;
        for (name, tensor) in collect_variables(&model.store) {
            let shape = Vec::from_iter(tensor.size().iter().map(|&length| length as usize));
            tensor
                .f_detach()?
                .f_copy_(&to_tensor(saved.get_array(&name, IxDyn(&shape))?.view())?)?;
        }
        Ok(Self {
            network,
            budget,
            noise,
            unroll,
            history,
            device: None,
            gpu: None,
            trials: vec![],
            fitted: Some(model),
        })
    }
}
