# Several corpora in one run, each with all its own settings. One that is not given is left out.
defaults:
  - ami@ami
  - icsi@icsi
  - clips@clips
  - folder@folder
  - _self_

ami: {root: null}
icsi: {root: null}
clips: {root: null}
