//! The box's walls, as mirror images of the liquid beside them.

use super::{
    neighbours::LIST_RADIUS,
    particles::{Group, LANES, Particles},
    physics::Physics,
};
use bytemuck::Zeroable;

/// A particle's image lies at `shift + sign · position`.
struct Image {
    original: u32,
    sign: [f32; 2],
    shift: [f32; 2],
}

#[derive(Default)]
pub(super) struct Mirrors {
    images: Vec<Image>,
    /// Whether the tangential velocity of the images is also reversed.
    pub is_no_slip: bool,
}

impl Mirrors {
    pub fn get_image_count(&self) -> usize {
        self.images.len()
    }

    /// Creates an image of each particle within the list radius of a wall, and three in a corner.
    pub fn create_images(&mut self, particles: &mut Particles, physics: &Physics) {
        self.images.clear();
        for index in 0..particles.count {
            let position = particles.get_position(index);
            let inner = |axis: usize| {
                (LIST_RADIUS..physics.size[axis] - LIST_RADIUS).contains(&position[axis])
            };
            if inner(0) && inner(1) {
                continue;
            }
            let mirrors = |axis: usize| {
                let near = [0.0, physics.size[axis]].into_iter();
                let near = near.filter(move |wall| (position[axis] - wall).abs() < LIST_RADIUS);
                std::iter::once((1.0, 0.0)).chain(near.map(|wall| (-1.0, 2.0 * wall)))
            };
            let pairs = mirrors(0).flat_map(|x| mirrors(1).map(move |y| (x, y)));
            pairs.skip(1).for_each(|(x, y)| {
                let (sign, shift) = ([x.0, y.0], [x.1, y.1]);
                self.images.push(Image { original: index as u32, sign, shift });
            });
        }
        let groups = particles.local_states.len() + self.images.len().div_ceil(LANES);
        particles.groups.resize(groups, Group::zeroed());
        self.update_images(particles, physics);
    }

    /// Updates the images. Their pressure continues the hydrostatic gradient.
    pub fn update_images(&self, particles: &mut Particles, physics: &Physics) {
        let (liquid, mirrored) = particles.groups.split_at_mut(particles.local_states.len());
        for (group, images) in mirrored.iter_mut().zip(self.images.chunks(LANES)) {
            for (lane, image) in images.iter().enumerate() {
                let original = &liquid[image.original as usize / LANES];
                let source_lane = image.original as usize % LANES;
                let mut relative_density = original.relative_density[source_lane];
                for axis in 0..2 {
                    let position = original.position[axis][source_lane];
                    let reflected = image.shift[axis] + image.sign[axis] * position;
                    let velocity_sign = if self.is_no_slip {
                        image.sign[0] * image.sign[1]
                    } else {
                        image.sign[axis]
                    };
                    group.position[axis][lane] = reflected;
                    group.velocity[axis][lane] =
                        velocity_sign * original.velocity[axis][source_lane];
                    relative_density += physics.gravity[axis] * (reflected - position);
                }
                group.relative_density[lane] = relative_density;
            }
            group.volume =
                group.relative_density.map(|relative_density| 1.0 / (1.0 + relative_density));
        }
    }
}
