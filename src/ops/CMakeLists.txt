envctl_layer(ops USES
  envctl::build envctl::check envctl::cluster envctl::env envctl::host envctl::solve envctl::store)
