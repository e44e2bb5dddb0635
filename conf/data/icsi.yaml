# The Bmr meetings of the ICSI Meeting Corpus, split as in Truong and van Leeuwen 2007.
_target_: laughtorch.corpora.icsi.icsi
root: ??? # holds BmrNNN.mrt and BmrNNN/chanX.sph, at any depth
transcripts: null # the folder of the .mrt files, if they lie elsewhere
download: false # true: fetch what is missing
url: https://groups.inf.ed.ac.uk/ami
meetings: false # true: a meeting's microphones are decoded together
min_duration: 0.8 # seconds; shorter laughs are neither trained on nor scored
rooms: null # room responses for the networks: a folder, or a table with a path column
seed: ${seed}
