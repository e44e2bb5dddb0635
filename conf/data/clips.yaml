# Short recordings of one sound each.
_target_: laughtorch.corpora.clips.clips
root: ??? # a table with path and label columns, a folder of class folders, or a list of those
test_share: 0.2 # of the speakers, unless the data gives its own split
classes: # more label names for each class, as in 'data.classes.laughter=[lachen,rire]'
  laughter: []
  speech: []
  silence: []
  other: []
encoding: null # of tables that are not UTF-8
rooms: null # room responses for the networks: a folder, or a table with a path column
seed: ${seed}
