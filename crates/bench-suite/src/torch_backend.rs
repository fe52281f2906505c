//! The networks of `gmls-nn` behind the workflows' [`NetworkBackend`].

use gmls_nn::{
    Architecture, Dataset, DeviceChoice, HoldoutScore, Learning, OutputKind, Outputs, Prediction,
};
use sciml_workflow::{
    Error, Result,
    learn::{
        MapKind, Network, NetworkBackend, NetworkOutputs, NetworkReport, NetworkRequest,
        NetworkTargets, TrainedNetwork,
    },
    ndarray::{ArrayView2, ArrayView3},
};

/// Trains and loads GMLS networks on libtorch.
#[derive(Clone, Copy, Debug, Default)]
pub struct TorchBackend {
    /// Where they run.
    pub device: DeviceChoice,
}

struct TorchNetwork(gmls_nn::Model);

fn convert_error(error: gmls_nn::Error) -> Error {
    Error::Network(error.into())
}

impl NetworkBackend for TorchBackend {
    fn train_network(&self, request: &NetworkRequest) -> Result<TrainedNetwork> {
        let (options, split) = (request.options, request.split);
        let outputs = match request.outputs {
            NetworkTargets::Field { values, targets } => Outputs::Field { values, targets },
            NetworkTargets::Quantity(values) => Outputs::Quantity(values),
            NetworkTargets::Class(labels) => Outputs::Class(labels),
        };
        let data = Dataset { points: request.points, inputs: request.inputs, outputs };
        let learning = Learning {
            map: if options.map == Some(MapKind::Deep) {
                Architecture::Deep
            } else {
                Architecture::Mlp
            },
            periods: request.periods.clone(),
            order: options.order,
            position: None,
            epochs: options.epochs,
            seed: options.seed,
            device: self.device,
            checkpoint: options.checkpoint.clone(),
            resume: options.resume,
            progress: options.progress.clone(),
        };
        let gmls_nn::TrainedModel { model, history } =
            learning.fit(&data, &split.train).map_err(convert_error)?;
        let (HoldoutScore::Accuracy(test_score) | HoldoutScore::RelativeL2(test_score)) =
            model.compute_score(&data, &split.test).map_err(convert_error)?;
        let report = NetworkReport {
            uses_position: model.uses_position(),
            training_losses: history.loss,
            validation_losses: history.validation,
            resumed_after: history.resumed_after,
        };
        Ok(TrainedNetwork {
            test_score,
            order: model.get_order(),
            report,
            network: Box::new(TorchNetwork(model)),
        })
    }

    fn load_network(&self, bytes: &[u8]) -> Result<Box<dyn Network>> {
        let model = gmls_nn::Model::from_bytes(bytes, self.device).map_err(convert_error)?;
        Ok(Box::new(TorchNetwork(model)))
    }
}

impl Network for TorchNetwork {
    fn predict(
        &self,
        points: ArrayView2<f64>,
        inputs: ArrayView3<f64>,
        targets: Option<ArrayView2<f64>>,
    ) -> Result<NetworkOutputs> {
        let targets = targets.filter(|_| self.0.get_output_kind() == OutputKind::Field);
        Ok(match self.0.predict(points, inputs, targets).map_err(convert_error)? {
            Prediction::Field(values) => NetworkOutputs::Field(values),
            Prediction::Quantity(values) => NetworkOutputs::Quantity(values),
            Prediction::Class { labels, probabilities } => {
                NetworkOutputs::Class { labels, probabilities }
            }
        })
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        self.0.to_bytes().map_err(convert_error)
    }
}
