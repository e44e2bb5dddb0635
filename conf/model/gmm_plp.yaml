# Truong & van Leeuwen 2007: a mixture of Gaussians on PLP frames for each class, and Viterbi.
components: 128 # Gaussians a state, at most
classes: [laughter, speech, silence]
topologies: null # one state a class
bonus: 0.0 # nats a frame for laughter, while decoding
penalty: 0.0 # nats for each change of class, while decoding
whole_channel: false # normalise by the whole channel, which rules out streaming
order: 12 # of PLP's all-pole model, up to 20
window: 512 # samples at 16 kHz, the rate at which all audio is read
hop: 256
max_frequency: null # Hz; 4000 gives the PLP of 8 kHz speech
needs: [laughter, speech, silence]
refit: true

detector:
  _target_: laughtorch.detector.Detector
  features:
    _target_: laughtorch.links.Chain
    links:
      - _target_: laughtorch.features.plp.PLP
        trainable: ${oc.select:model.filterbank,false}
        order: ${model.order}
        window: ${model.window}
        hop: ${model.hop}
        max_frequency: ${model.max_frequency}
      - _target_: laughtorch.features.normalise.Normalise
        whole: ${model.whole_channel}
        order: ${model.order}
  emissions:
    _target_: laughtorch.models.gmm.DiagonalGMM
    states: ${states:${..decoder}}
    components: ${model.components}
    dims: ${plp_dims:${model.order}}
  decoder:
    _target_: laughtorch.hmm.viterbi.Viterbi
    classes: ${model.classes}
    topologies: ${model.topologies}
    bonus: ${model.bonus}
    penalty: ${model.penalty}

fit:
  em:
    _target_: laughtorch.training.em.fit_em
    per_size: 2 # iterations before each doubling of the mixtures
    final: 8 # iterations at full size
    refit: 4 # further iterations, with the set-aside speakers
    variance_floor: 0.01 # of the variance of all frames
    min_frames: 10 # a Gaussian with fewer is replaced
  transitions:
    _target_: laughtorch.training.em.fit_transitions
