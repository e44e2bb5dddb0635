# Laughter as voiced and unvoiced units that repeat, learnt from whole laughs by Baum-Welch.
defaults:
  - gmm_plp
  - _self_

components: 256
classes: [laughter, speech, silence, other]
bonus: 0.8
penalty: 30.0
voicing: joint # or `separate`: laughs without voice get a model of their own
topologies: # `whole`: one of your own takes its place, and is not merged into it
  laughter: ${whole:${model.laughs.${model.voicing}.topology}}

fit:
  em:
    min_frames: 60
    cues: ${cues:${model.laughs.${model.voicing}.cues},${model.detector.decoder}}

# Every state may also repeat. Its cues pick the frames that it starts from.
laughs:
  joint:
    topology:
      states: [onset, voiced, unvoiced, inhalation]
      arcs:
        onset: [voiced, unvoiced]
        voiced: [unvoiced, inhalation]
        unvoiced: [voiced, inhalation]
        inhalation: [onset]
      entries: [onset, voiced]
      exits: [voiced, unvoiced, inhalation]
    cues:
      laughter.onset: [opening]
      laughter.voiced: [voiced]
      laughter.unvoiced: [unvoiced, middle]
      laughter.inhalation: [closing]
  separate:
    topology:
      states: [onset, voiced, unvoiced, inhalation, puff, gap]
      arcs:
        onset: [voiced, unvoiced]
        voiced: [unvoiced, inhalation]
        unvoiced: [voiced, inhalation]
        inhalation: [onset]
        puff: [gap]
        gap: [puff]
      entries: [onset, voiced, puff]
      exits: [voiced, unvoiced, inhalation, puff, gap]
    cues:
      laughter.onset: [sung, opening]
      laughter.voiced: [sung, voiced]
      laughter.unvoiced: [sung, unvoiced, middle]
      laughter.inhalation: [sung, closing]
      laughter.puff: [breathed, loud]
      laughter.gap: [breathed, quiet]
