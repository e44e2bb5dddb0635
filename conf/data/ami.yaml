# The AMI Meeting Corpus, with its own laugh tags and its standard split.
_target_: laughtorch.corpora.ami.ami
root: ${oc.env:LAUGHTORCH_DATA,data}/ami # holds ES2002a.Headset-0.wav and the like, at any depth
transcripts: null # the folder of the manual annotations, if they lie elsewhere
download: false # true: fetch what is missing
url: https://groups.inf.ed.ac.uk/ami
microphones: headsets # or mix: one channel a meeting, with everyone's laughs
meetings: false # true: a meeting's headsets are decoded together
partition: full-corpus # or full-corpus-asr
test_on: test # or dev
only: null # the beginnings of meetings' names, as in 'data.only=[ES2002,ES2004a]'
min_duration: 0.2 # seconds; a shorter laugh tag counts as a point
rooms: null # room responses for the networks: a folder, or a table with a path column
seed: ${seed}
