# Several corpora in one run, each with all its own settings. One that is not given is left out.
defaults:
  - icsi@icsi
  - clips@clips
  - folder@folder
  - _self_

icsi: {root: null}
clips: {root: null}
