//! A model's feed-forward layers as explicit KBs, and KBs in the place of those layers.

use xxhash_rust::xxh3::Xxh3;

use super::wiring::own_feed_forward;
use crate::engine::Engine;
use crate::error::{Result, bail};
use crate::kb::{Activation, Entries, Mode, Rows, Scorer, Site, View};
use crate::program::{Finish, Linear, Op};

impl Engine {
    /// A layer's own entries, one for each neuron, and the view that makes them that layer. An entry
    /// is its value, its key and its bias; and in a gated layer, then its gate's key and bias.
    pub async fn unfold(&mut self, layer: usize) -> Result<(Entries, View)> {
        let model = &mut self.model;
        let [weigh, add] = own_feed_forward(&model.anatomy, layer)?;
        let (width, count) = (model.anatomy.width, model.anatomy.entries);
        let (activation, parts) = match weigh.finish {
            Finish::Activate(activation) => (activation, 1),
            _ => (Activation::Silu, 2),
        };
        let keys =
            model.backend.read_rows(weigh.weights, &Vec::from_iter(0..parts * count)).await?;
        let values = model.backend.read_rows(add.weights, &Vec::from_iter(0..width)).await?;
        let bias =
            |op: Linear, at: usize| op.bias.map_or(0.0, |id| model.program.vectors[id.0][at]);
        let entry = |entry: usize| {
            // A gate's row comes before its partner's.
            let rows = (parts * entry..parts * (entry + 1)).rev();
            let scorers =
                rows.flat_map(|row| keys[row][..width].iter().copied().chain([bias(weigh, row)]));
            values.iter().map(|row| row[entry]).chain(scorers).collect()
        };

        let entry_width = width + parts * (width + 1);
        let select = |rows: usize, first: usize, gains: &[f32]| -> Rows {
            let row = |row| {
                gains.iter().zip(first..).map(move |(&gain, at)| if at == row { gain } else { 0.0 })
            };
            (0..rows).map(|at| row(at).collect()).collect()
        };
        // b = relu(b) - relu(-b)
        let scorer = |first: usize| Scorer {
            key: select(entry_width, first, &vec![1.0; width]),
            hidden: select(entry_width, first + width, &[1.0])
                .iter()
                .map(|it| vec![it[0], -it[0]])
                .collect(),
            hidden_bias: vec![0.0; 2],
            output: vec![1.0, -1.0],
            bias: 0.0,
        };
        let view = View {
            heads: 1,
            activation,
            query: select(width, 0, &vec![(width as f32).sqrt(); width]),
            scorer: scorer(width),
            gate: (parts == 2).then(|| scorer(2 * width + 1)),
            value: select(entry_width, 0, &vec![1.0; width]),
            output_bias: (0..width).map(|at| bias(add, at)).collect(),
        };
        Ok((Entries::new((0..count).map(entry).collect())?, view))
    }

    /// Makes a layer read `entries` in place of its feed-forward step, for as long as the engine
    /// lives. Layers that are given the same entries in direct mode share one copy of them.
    pub fn plug(
        &mut self,
        layer: usize,
        entries: &mut Entries,
        view: &View,
        mode: Mode,
    ) -> Result<()> {
        self.clear_cache();
        let model = &mut self.model;
        let (residual, width) = (model.anatomy.residual, model.anatomy.width);
        let Some(Op::Linear(Linear { input, norm, .. })) =
            model.anatomy.layers.get(layer).map(|it| it.feed_forward[0])
        else {
            bail!(InvalidRequest, "there is no layer {layer}");
        };
        let (program, backend) = (&mut model.program, &mut model.backend);
        let ops =
            Site { program, backend, input, norm, residual, width }.emit(view, entries, mode)?;
        let plugged = &mut model.anatomy.layers[layer];
        (plugged.feed_forward, plugged.is_plugged, model.wired) = (ops, true, None);

        let mut hasher = Xxh3::new();
        let settings =
            (model.fingerprint, layer, view.heads, view.activation, mode, entries.rows().len());
        hasher.update(format!("{settings:?}").as_bytes());
        let rows = entries.rows().iter().map(Vec::as_slice).chain(view.values());
        rows.for_each(|row| hasher.update(bytemuck::cast_slice(row)));
        model.fingerprint = hasher.digest128();
        model.records.iter_mut().for_each(|records| records.fingerprint = model.fingerprint);
        model.facts.iter_mut().for_each(|facts| facts.forget_keys());
        Ok(())
    }
}
