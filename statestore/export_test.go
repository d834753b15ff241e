package statestore

// CommandTable lets the tests go through every type of command.
var CommandTable = commandTable
