// lowtide opt %s -split-input-file -verify-diagnostics
func.func @met(%x: f32) {
  // expected-error@+1 {{any wording}}
  %0 = arith.addi %x, %x : f32
  return
}

// -----

// expected-error @below {{any wording}}
// expected-note @below {{not needed}}
func.func @met_too()

// -----

func.func private @fine() // expected-error {{never comes}}

// -----

func.func @unexpected()

// -----

// expected-error @below {{any wording}}
func.func @first()
// expected-error @below {{never reached}}
func.func private @second()
