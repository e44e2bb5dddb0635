"""One public function for each thing that a user does. They print nothing."""
